"""Wavelets and minimum noise fractions."""
