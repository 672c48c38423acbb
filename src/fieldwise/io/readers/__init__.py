"""Images of any kind, opened as the tiler's sources."""
