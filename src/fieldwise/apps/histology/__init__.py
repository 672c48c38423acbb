"""Histology: the stains and the nuclei of tissue in haematoxylin and eosin, from a tile to a whole slide."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
