"""Identification of noise: its distribution, its level and correlation, and how these vary across bands and a swath."""
