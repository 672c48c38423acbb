"""A keyed, invisible message in a video or a picture, which is read from a copy without the original."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
