"""What each task's result becomes in those formats."""
