"""Calibrated, despeckled and geocoded backscatter from a Sentinel-1 GRD product."""
