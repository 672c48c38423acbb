"""The mean of an image within each polygon, with its standard error."""
