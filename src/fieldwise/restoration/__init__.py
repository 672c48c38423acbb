"""Restoration tasks, on plain numpy arrays."""
