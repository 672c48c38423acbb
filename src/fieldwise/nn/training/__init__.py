"""Training segmentation networks with PyTorch, which only this package imports."""
