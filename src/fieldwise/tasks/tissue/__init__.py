"""Tissue growing into an implant: the shares of its classes and the figures of its fibres, over time."""
