"""Terrain height from wrapped phase and shading, under a random-field prior."""
