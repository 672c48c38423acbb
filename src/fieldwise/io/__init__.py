"""Files, numpy and xarray, as the runner's sources and sinks."""
