"""Training and validation areas, and legends."""
