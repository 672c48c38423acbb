"""The fastest usual recipe for each task, on `(band, row, col)` arrays.

Each imports only what it uses, so that `python recipes.py NAME IN... OUT` stands for a user's own script.
"""

import sys

import numpy as np


def noise_level(image: np.ndarray) -> np.ndarray:
    from skimage.restoration import estimate_sigma

    return np.reshape(estimate_sigma(np.log(image), channel_axis=0), (-1, 1, 1))


def means_of_logs(image: np.ndarray) -> np.ndarray:
    """OpenCV's non-local means, on the log of each band in 8 bits."""
    import cv2

    levels = (40 * np.log(image / image.mean()) + 160).clip(0, 255).astype(np.uint8)
    return np.exp((np.float32([cv2.fastNlMeansDenoising(band, h=22) for band in levels]) - 160) / 40) * image.mean()


def quegan(stack: np.ndarray, window: int = 7) -> np.ndarray:
    from scipy import ndimage

    means = ndimage.uniform_filter(stack, window, axes=(-2, -1))
    return means * (stack / means).mean(axis=0)


def unsupervised_wiener(image: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    from skimage import restoration

    return np.array([restoration.unsupervised_wiener(band / band.max(), kernel[0], rng=0)[0] for band in image])


def unwrapped_boxcar(phase: np.ndarray, _coherence: np.ndarray | None = None, side: int = 5) -> np.ndarray:
    from scipy import ndimage
    from skimage.restoration import unwrap_phase

    return unwrap_phase(np.angle(ndimage.uniform_filter(np.exp(1j * phase[0]), side)))[None]


def felzenszwalb(image: np.ndarray) -> np.ndarray:
    from skimage import segmentation

    return segmentation.felzenszwalb(np.log(image), 300, 2, 200, channel_axis=0)[None]


def chan_vese(image: np.ndarray) -> np.ndarray:
    from skimage import segmentation

    return segmentation.morphological_chan_vese(image.mean(axis=0), 50, smoothing=2)[None]


def otsu_watershed(image: np.ndarray) -> np.ndarray:
    from scipy import ndimage
    from skimage import feature, filters, segmentation

    smooth = ndimage.gaussian_filter(image.mean(axis=0), 1)
    mask = ndimage.binary_fill_holes(smooth > filters.threshold_otsu(smooth))
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), 1)
    peaks, markers = feature.peak_local_max(depth, 6, exclude_border=False), np.zeros(mask.shape, int)
    markers[*peaks.T] = 1 + np.arange(len(peaks))
    return segmentation.watershed(-depth, markers, mask=mask)[None]


def forest(image: np.ndarray, training: np.ndarray) -> np.ndarray:
    from sklearn.ensemble import RandomForestClassifier

    pixels, labels = image.reshape(len(image), -1).T, training.ravel()
    trees = RandomForestClassifier(50, random_state=0, n_jobs=-1).fit(pixels[labels > 0], labels[labels > 0])
    return trees.predict(pixels).reshape(training.shape)


def mixture(image: np.ndarray) -> np.ndarray:
    """Told the number of classes, and fitted on a sample."""
    from sklearn.mixture import GaussianMixture

    pixels = np.log(image, dtype=float).reshape(len(image), -1).T
    fitted = GaussianMixture(5, random_state=0).fit(pixels[:: -(-len(pixels) // 20_000)])
    return fitted.predict(pixels).reshape(1, *image.shape[1:])


def log_ratio(before: np.ndarray, after: np.ndarray, width: float = 3) -> np.ndarray:
    from scipy import ndimage
    from skimage import filters

    one, other = (ndimage.gaussian_filter(date, width, axes=(1, 2)) for date in (before, after))
    ratio = np.abs(np.log(other / one)).mean(axis=0, keepdims=True)
    return ratio > filters.threshold_otsu(ratio.ravel())


def lee_threshold(image: np.ndarray, side: int = 7, looks: float = 3) -> np.ndarray:
    from scipy import ndimage

    mean, square = (ndimage.uniform_filter(each, side, axes=(1, 2)) for each in (image, image**2))
    gain = np.clip(1 - mean**2 / looks / (square - mean**2 + 1e-20), 0, 1)
    return mean + gain * (image - mean) < 10**-1.8


def parcels(shape: tuple[int, ...], side: int = 40) -> np.ndarray:
    """Polygons, in pixels."""
    import shapely

    rows, cols = np.mgrid[: shape[-2] - side : side, : shape[-1] - side : side].reshape(2, -1) + side / 2
    return shapely.buffer(shapely.points(cols, rows), side / 2, quad_segs=2)


def rasterised_means(image: np.ndarray) -> np.ndarray:
    from rasterio import features

    zones = features.rasterize(((each, n + 1) for n, each in enumerate(parcels(image.shape))), image.shape[1:]).ravel()
    return np.array([[np.bincount(zones, band.ravel()) / np.bincount(zones) for band in image]])


def canny(image: np.ndarray) -> np.ndarray:
    from skimage import feature

    return feature.canny(np.log(image).mean(axis=0), 3)[None]


def sato(image: np.ndarray) -> np.ndarray:
    from skimage import filters

    return filters.sato(image.mean(axis=0), (1, 2, 4), black_ridges=False)[None]


def flat_field(image: np.ndarray) -> np.ndarray:
    from scipy import ndimage

    light = image
    for _ in range(3):
        light = ndimage.uniform_filter(light, image.shape[-1] // 6, axes=(1, 2))
    return image / light


def medial_axis(image: np.ndarray) -> np.ndarray:
    from scipy import ndimage
    from skimage import filters, morphology

    smooth = ndimage.gaussian_filter(image.mean(axis=0), 1)
    mask = smooth > filters.threshold_otsu(smooth)
    return np.reshape(2 * np.median(ndimage.distance_transform_edt(mask)[morphology.skeletonize(mask)]), (1, 1, 1))


def haematoxylin_watershed(image: np.ndarray) -> np.ndarray:
    from skimage import color

    return otsu_watershed(color.rgb2hed(image, channel_axis=0)[:1])


def means_and_regions(image: np.ndarray) -> np.ndarray:
    return np.concatenate([means_of_logs(image), felzenszwalb(image)], dtype=np.float32)


if __name__ == "__main__":
    import rasterio

    name, *inputs, output = sys.argv[1:]
    sources = [rasterio.open(path) for path in inputs]
    result = globals()[name](*(source.read() for source in sources))
    result = result.astype(np.float32 if result.dtype.kind == "f" else np.int32)
    shape = dict(zip(("count", "height", "width"), result.shape, strict=True))
    packing = {"dtype": result.dtype, "nodata": None, "compress": "deflate", "zlevel": 1}
    with rasterio.open(output, "w", **sources[0].profile | shape | packing) as target:
        target.write(result)
