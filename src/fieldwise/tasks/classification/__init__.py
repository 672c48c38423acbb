"""Maps of classes, with their probabilities."""
