"""Maps of classes, on plain numpy arrays."""
