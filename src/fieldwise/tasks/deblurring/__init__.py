"""Removal of a known blur: the kernel, the spectra that it shapes, the passes over one image, and the task."""
