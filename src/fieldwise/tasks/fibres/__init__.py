"""The diameter, direction and porosity of a mat of fibres."""
