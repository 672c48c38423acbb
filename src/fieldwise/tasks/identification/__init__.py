"""An image's noise, identified and nothing more."""
