"""The kinds of output, a writer for each file format, and the one guard that all of them pass."""
