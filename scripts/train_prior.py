"""Train the patch prior of the method "mixture".

    pip install -e ".[train]" && python scripts/train_prior.py

The sample is simulated scenes, and pictures bundled with scikit-image that are CC0 or in the public domain.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from skimage import color, data, draw, transform, util

from fieldwise.models.mixture import GaussianMixture
from fieldwise.models.patch_prior import SIDE, patch_basis, save_prior

# Each picture's share of the sample. Whole scenes count for more than single textures.
PICTURES = {
    "astronaut": 3.0,  # NASA, public domain
    "coffee": 2.0,  # Rachel Michetti, CC0
    "chelsea": 1.5,  # Stefan van der Walt, CC0
    "rocket": 1.5,  # SpaceX, public domain
    "brick": 0.5,  # CC0Textures, CC0
    "grass": 0.7,  # linolafett, CC0
    "gravel": 0.7,  # CC0Textures, CC0
    "text": 0.4,  # public domain
    "hubble_deep_field": 0.4,  # NASA, public domain
}
SIMULATED_SCENES = 3
ZOOMS = {1.0: 0.4, 0.7: 0.3, 0.45: 0.3}
PATCHES = 1_000_000
# Noise levels, in grey levels of 255, that the prior is to meet. Patches are divided by one of them.
NOISE_RANGE = (7, 110)
# Differences under this share of the noise variance are not worth a component.
FLOOR = 0.25
# Patches with less energy than this are all alike, so only some of them are clustered.
FAINT_ENERGY = 40
COMPONENTS = 126
# White components that let through what is too strong to resemble any picture.
CATCH_ALL_VARIANCES = (3e2, 1e8)
CATCH_ALL_WEIGHT = 1e-4


def dead_leaves(rng: np.random.Generator, side: int = 768, leaves: int = 6000) -> np.ndarray:
    """Overlapping ellipses and rectangles of all sizes, from fields down to roads and rivers."""
    scene = np.full((side, side), 0.5)
    for radius in rng.choice([1, 1, 1, 2, 4], leaves) / np.sqrt(rng.uniform(200**-2, 6**-2, leaves)):
        centre, angle = rng.uniform(0, side, 2), rng.uniform(0, np.pi)
        length, width = rng.choice([(radius, radius), (radius, 0.7 * radius), (radius, 0.4 * radius), (4 * radius, 2)])
        if rng.random() < 0.5:
            pixels = draw.ellipse(*centre, width, length, scene.shape, rotation=angle)
        else:
            corners = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
            corners = (corners.real * length + 1j * corners.imag * width) * np.exp(1j * angle) + complex(*centre)
            pixels = draw.polygon(corners.real, corners.imag, scene.shape)
        scene[pixels] = rng.normal(0.5, 0.2)
    return transform.downscale_local_mean(scene, 2)


def scenes(rng: np.random.Generator) -> Iterator[tuple[np.ndarray, float]]:
    for name, share in PICTURES.items():
        picture = util.img_as_float(getattr(data, name)())
        grey = color.rgb2gray(picture) if picture.ndim == 3 else picture
        for zoom, part in ZOOMS.items():
            yield transform.rescale(grey, zoom, order=3, anti_aliasing=zoom < 0.6), share * part
    for _ in range(SIMULATED_SCENES):
        yield dead_leaves(rng), 1.0


def coefficients(rng: np.random.Generator) -> np.ndarray:
    """Patches in all eight orientations, in units of a random noise level."""
    sources = list(scenes(rng))
    total = sum(share for _, share in sources)
    patches = []
    for scene, share in sources:
        for view in (np.rot90(side, turns) for side in (scene, scene.T) for turns in range(4)):
            windows = sliding_window_view(view, (SIDE, SIDE))
            places = rng.integers(windows.shape[:2], size=(round(PATCHES * share / total / 8), 2))
            patches.append(windows[*places.T].reshape(-1, SIDE**2))
    sample = rng.permutation(np.concatenate(patches)) @ patch_basis().T
    return sample * 255 / np.exp(rng.uniform(*np.log(NOISE_RANGE), (len(sample), 1)))


def train(sample: np.ndarray, components: int, rng: np.random.Generator) -> GaussianMixture:
    energy = np.square(sample).sum(axis=1)
    kept = rng.random(len(sample)) < np.clip(energy / FAINT_ENERGY, 0.1, 1)
    mixture = GaussianMixture.fit(sample[kept], components, zero_mean=True, floor=FLOOR)
    # Weights come from the whole sample, with the floor as noise.
    noisy = sample[:200_000] + np.sqrt(FLOOR) * rng.standard_normal(sample[:200_000].shape)
    weights = mixture.responsibilities(noisy).mean(axis=0)
    white = np.eye(sample.shape[1])
    covariances = [*(mixture.covariances - 0.9999 * FLOOR * white), *(v * white for v in CATCH_ALL_VARIANCES)]
    weights = np.append(weights, [CATCH_ALL_WEIGHT] * len(CATCH_ALL_VARIANCES))
    return GaussianMixture(weights / weights.sum(), np.zeros((len(weights), len(white))), np.array(covariances))


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    training = coefficients(generator)
    save_prior(train(training, COMPONENTS, generator))
