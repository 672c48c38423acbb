"""Change between two dates: what differs by more than unchanged ground does, under a Potts prior."""
