"""The polygonal grid that the snake and the search for many regions both edit."""
