"""What a user would run in place of fieldwise. Each peer is told the truth about the noise."""

import shutil
from pathlib import Path

import bm3d
import cv2
import numpy as np

# bm3d still calls this by the name that numpy has dropped.
np.trapz = np.trapezoid  # noqa: NPY201
cv2.setNumThreads(1)


def block_matching(noisy: np.ndarray, sigma: float) -> np.ndarray:
    """BM3D on a picture in grey levels, or colour BM3D on one of three bands."""
    if noisy.ndim == 2:
        return 255 * bm3d.bm3d(noisy / 255, sigma / 255)
    return 255 * np.moveaxis(bm3d.bm3d_rgb(np.moveaxis(noisy, 0, -1) / 255, sigma / 255), -1, 0)


def block_matching_on_speckle(intensity: np.ndarray, speckle: np.ndarray) -> np.ndarray:
    """BM3D on the log, given the mean and the power spectrum of a large sample of the log of the speckle."""
    logs = np.log(speckle)
    centred, covariance = logs - logs.mean(), np.zeros(intensity.shape)
    for lag in np.ndindex(7, 7):
        lag = tuple(np.subtract(lag, 3))
        covariance[lag] = np.mean(centred * np.roll(centred, lag, (0, 1)))
    # bm3d expects values of about 0 to 1, and a spectrum that sums over the pixels.
    scale = 10
    power = np.fft.fft2(covariance).real.clip(1e-3) * intensity.size / scale**2
    return np.exp(scale * bm3d.bm3d((np.log(intensity) - logs.mean()) / scale, power))


def non_local_means(noisy: np.ndarray, sigma: float) -> np.ndarray:
    """OpenCV's, on each band, with its recommended window sizes."""
    bands = noisy.reshape(-1, *noisy.shape[-2:]).clip(0, 255).round().astype(np.uint8)
    return np.reshape([cv2.fastNlMeansDenoising(band, h=0.9 * sigma) for band in bands], noisy.shape)


def orfeo_command(source: Path, target: Path, looks: float) -> list[str] | None:
    """Orfeo ToolBox's Lee filter on a 7 x 7 window, writing what fieldwise writes, if it is installed."""
    if not (program := shutil.which("otbcli_Despeckle")):
        return None
    compressed = f"{target}?&gdal:co:TILED=YES&gdal:co:COMPRESS=DEFLATE&gdal:co:PREDICTOR=3&gdal:co:ZLEVEL=1"
    return [program, "-in", str(source), "-out", compressed, "-filter.lee.rad", "3", "-filter.lee.nblooks", str(looks)]
