"""One object on its background."""
