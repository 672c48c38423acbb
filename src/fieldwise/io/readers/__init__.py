"""Images of any kind, opened as the runner's sources."""
