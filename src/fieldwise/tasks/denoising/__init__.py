"""Denoising: each kind of noise is brought to unit variance, filtered, and brought back."""
