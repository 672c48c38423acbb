"""Time series: denoising dates together, filling their gaps, and filtering frames as they arrive."""
