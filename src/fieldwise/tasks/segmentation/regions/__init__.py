"""Any number of regions: found on each tile, then joined into one grid over the scene."""
