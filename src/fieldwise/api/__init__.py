"""The public functions. Each takes any input and hands a task to the tiler."""
