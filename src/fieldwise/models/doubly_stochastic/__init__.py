"""Autoregressive fields whose own parameters are slowly varying random fields."""
