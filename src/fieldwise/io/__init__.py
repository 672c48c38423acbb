"""Files, numpy and xarray, as the tiler's sources and sinks."""
