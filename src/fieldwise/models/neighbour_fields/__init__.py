"""Gaussian fields that predict a pixel from its neighbours."""
