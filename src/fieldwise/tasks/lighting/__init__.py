"""Uneven light, found and divided out."""
