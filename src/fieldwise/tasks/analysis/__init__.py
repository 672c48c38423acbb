"""The main job: a clean image, its error bars, its regions, and a report of them."""

FILES = ("denoised.tif", "std.tif", "regions.gpkg", "report.html")
