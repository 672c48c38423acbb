"""Wavelets, shearlets, oriented filters and minimum noise fractions."""
