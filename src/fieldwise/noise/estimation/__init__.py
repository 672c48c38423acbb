"""Identification of noise: its law, its level and correlation, and how these vary across bands and a swath."""
