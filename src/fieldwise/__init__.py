"""Blind restoration, segmentation and classification of noisy rasters: radar, multispectral and microscopy."""

import lazy_loader

__version__ = "0.1.0.dev0"

# The names in __init__.pyi load on first use, so that the command line starts without the numerical libraries.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
