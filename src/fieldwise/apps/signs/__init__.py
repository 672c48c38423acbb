"""Isolated signs of any sign language, learned from a few examples and recognised from new signers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
