"""Colour and texture as one picture, by an elastic map."""
