"""The main job: a clean image, its error bars, its regions, and a report of them."""
