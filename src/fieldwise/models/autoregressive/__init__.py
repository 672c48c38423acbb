"""Separable autoregressive fields with multiple roots."""
