"""The `Task` that each task declares, and the one `Runner` that runs it over a scene of any size."""
