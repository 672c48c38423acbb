"""Segmentation tasks, on plain numpy arrays."""
