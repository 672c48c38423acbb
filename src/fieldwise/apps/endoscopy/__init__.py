"""Endoscopy: frames enhanced at the speed of video, and bleeding and polyps found in them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
