"""A writer for each file format, as the tiler's sinks."""
