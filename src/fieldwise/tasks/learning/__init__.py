"""Learning to segment from a few labels."""
