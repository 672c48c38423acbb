"""The dates of a series, and which layer has which."""
