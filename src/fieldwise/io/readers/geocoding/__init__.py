"""Sentinel-1 GRD products as calibrated backscatter on a map."""
