"""Polarimetric matrices: their speckle removed, and their entropy, anisotropy and alpha."""
