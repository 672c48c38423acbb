"""Multi-threshold object selection: each object is a node of the tree of all thresholds."""
