"""The one engine that runs a task over a scene of any size, tile by tile."""
