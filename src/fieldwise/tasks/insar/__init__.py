"""Interferograms: unwrapped phase, displacement, and terrain height."""
