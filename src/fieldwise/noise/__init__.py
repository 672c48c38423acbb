"""The noise models, and their estimation."""
