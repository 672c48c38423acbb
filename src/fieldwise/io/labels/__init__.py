"""Training and validation areas, legends, and saved classifiers."""
