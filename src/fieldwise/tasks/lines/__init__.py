"""Edges and ridges: where they run, which way, and how wide."""
