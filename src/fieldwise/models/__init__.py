"""Statistical models that can be fitted, scored and sampled. None of them knows a task."""
