"""Random fields to sample, fit and filter with, and simulated scenes."""
