"""Filters for stationary Gaussian noise, which denoising, deblurring and series share."""
