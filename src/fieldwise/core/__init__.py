"""Types, windows, errors, argument checks and small array tools that every layer shares."""
