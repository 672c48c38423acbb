"""Whole applications on the tasks, each behind an optional extra."""
