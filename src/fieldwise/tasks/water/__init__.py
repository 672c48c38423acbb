"""Open water in calibrated radar backscatter."""
