"""The identified noise, in plain words."""

import numpy as np

from fieldwise.noise.description import Noise

UNITS = {"intensity": "intensity", "amplitude": "amplitude", "db": "decibels"}
# Odds of 20 to 1.
SURE = 3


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
        if np.any(floor := np.asarray(noisy.floor)):
            text += (
                f" Thermal noise of about {10 * np.log10(np.median(floor[floor > 0])):.0f} dB was subtracted from it,"
                " so dark ground is noisier than that, and was smoothed more."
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
    if noisy.components:
        text += " The bands share it, as a camera's colours do."
    if noisy.level:
        text += " Its level changes across the scene, and was followed."
    if noisy.margin is not None and noisy.margin < SURE:
        text += f" This kind of noise is only {noisy.odds} as likely as the next: if you know it, give it with --kind."
    if quiet := np.count_nonzero(~noise.noisy):
        text += f" None could be measured in {quiet} of the {len(noise.noisy)} bands, and those were left as they are."
    return text
