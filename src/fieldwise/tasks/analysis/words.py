"""The identified noise, in plain words."""

import numpy as np

from fieldwise.noise.description import Noise

UNITS = {"intensity": "intensity", "amplitude": "amplitude", "db": "decibels"}


def explained(noise: Noise) -> str:
    """A few sentences on noise whose numbers are arrays over the bands."""
    if not noise.noisy.any():
        return "No noise could be measured, so the image was left as it is. Regions were told apart by its texture."
    noisy = noise.bands(noise.noisy)
    if noisy.units:
        looks = float(np.median(np.asarray(noisy.looks)))
        text = (
            f"This is a radar image in {UNITS[noisy.units]}, with speckle of about {looks:.2g} looks: "
            f"a single pixel's power is typically {100 / np.sqrt(looks):.0f}% away from the ground's true backscatter."
        )
    elif noisy.kind == "poisson":
        gain = np.median(np.asarray(noisy.gain))
        text = (
            f"The noise is that of counting photons, so it grows with brightness. One photon is worth about {gain:.3g}."
        )
    else:
        sigma = np.median(np.asarray(noisy.sigma))
        text = f"The noise is the same at every brightness: a pixel is typically {sigma:.3g} from its true value."
    if np.any(np.asarray(noisy.correlation)):
        text += " Neighbouring pixels share part of it, so it looks like grain, and that was allowed for."
    else:
        text += " It is independent from pixel to pixel."
    if quiet := np.count_nonzero(~noise.noisy):
        text += f" None could be measured in {quiet} of the {len(noise.noisy)} bands, and those were left as they are."
    return text
