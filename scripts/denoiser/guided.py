"""Differences between bands, and the denoised main component whose edges they share."""

import cv2
import numpy as np
import speckle
import torch
from additive import camera_noise, compressed_chroma, gaussian_noise, lone_pixels
from examples import Degraded
from network import Network
from pictures import Pictures
from randomness import blurred, chance, log_uniform, rng, smooth_field, standardised, uniform, white
from torch import Tensor

SHARES = {"photos": 0.25, "colour": 0.2, "aerial": 0.2, "satellite": 0.2, "drawn": 0.15}


def guided(additive_network: Network, speckle_network: Network, pictures: Pictures) -> Degraded:
    return _radar(speckle_network, pictures) if rng.random() < 0.4 else _optical(additive_network, pictures)


def _radar(network: Network, pictures: Pictures) -> Degraded:
    """The log ratio of polarisations or dates, under their mean."""
    picture, chroma = pictures.colours(speckle.SHARES, speckle.STRETCHED)
    other = pictures.patches(speckle.SHARES, speckle.STRETCHED)
    mean = speckle.speckled(picture, other)
    # That of two bands' scores: symmetric, with the mean's spectrum, and a little heavier in the tails than Gaussian.
    noise = standardised(mean.noise.roll(1, 0).clamp(-2.5, 4) - mean.noise.roll(2, 0).clamp(-2.5, 4))
    truth = _difference(mean.truth, chroma, other, roughness=log_uniform(0.1, 1.5))
    truth *= torch.where(chance(0.85), log_uniform(0.1, 4), log_uniform(0.02, 15))
    condition = mean.condition * torch.tensor([1, 1, 1, 1, 0])
    return Degraded(truth, noise, condition, _denoised(network, mean))


def _optical(network: Network, pictures: Pictures) -> Degraded:
    picture, chroma = pictures.colours(SHARES)
    other = pictures.patches(SHARES)
    invented = _difference(picture, chroma, other, roughness=log_uniform(0.03, 0.8))
    # Infrared, or another stain, shows things that the main component does not.
    invented = torch.where(chance(0.3), standardised(other) + uniform(0, 0.6) * invented, invented)
    # Compression leaves colour softer than brightness, and so does resampling some bands.
    invented = torch.where(chance(0.4), blurred(invented, log_uniform(0.4, 3)), invented)
    invented *= picture.std((1, 2), keepdim=True) * log_uniform(0.05, 1)
    coloured = chroma.abs().amax((1, 2), keepdim=True) > 0
    truth = 255 * torch.where(coloured & chance(0.6), chroma * log_uniform(0.4, 1.6), invented)
    centred = (128 + truth - truth.mean((1, 2), keepdim=True)).clamp(0, 255)
    if (kind := rng.random()) < 0.25:
        difference = camera_noise(centred, log_uniform(0.5, 5)) if kind < 0.17 else compressed_chroma(centred)
        main = camera_noise(255 * picture, log_uniform(0.05, 0.7))
        main = main._replace(truth=main.truth * log_uniform(0.4, 1))
    else:
        sigma = torch.where(chance(0.8), log_uniform(3, 40), log_uniform(0.5, 150))
        difference = Degraded(truth / sigma + chance(0.08) * lone_pixels(), *gaussian_noise(white_share=0.8))
        main = Degraded(255 * picture / sigma, difference.noise.roll(1, 0), difference.condition)
    return difference._replace(guide=_denoised(network, main) * torch.where(chance(0.5), -1, 1))


def _difference(main: Tensor, chroma: Tensor, other: Tensor, roughness: Tensor) -> Tensor:
    """A band of about unit variance, made of the ways in which one may follow the main component, or not."""
    main = standardised(main)
    flattened = torch.from_numpy(np.stack([cv2.medianBlur(patch, 5) for patch in main.numpy()]))
    materials = (flattened.clamp(-3, 3) * log_uniform(0.5, 3) + uniform(0, 7) + smooth_field(10, 60)).sin()
    materials = torch.where(chroma.std((1, 2), keepdim=True) > 0, standardised(3 * chroma), materials)
    detail = main - blurred(main, log_uniform(1, 8))
    shading = detail * (torch.where(chance(0.5), materials, smooth_field(6, 40)) + uniform(-1, 1))
    # Where the main component is busy, as in towns, so is the difference, pixel by pixel.
    fine, grain = main - blurred(main, 1.5), standardised(blurred(white(), log_uniform(0.3, 1.2)))
    busy = torch.where(chance(0.5), fine.clamp(min=0) * 1.5, blurred(fine.abs(), log_uniform(0.5, 2))) * grain
    changes = standardised(other) * torch.where(chance(0.5), 1, 2 * (smooth_field(5, 30) > uniform(0.5, 2.5)))
    changes = torch.where(chance(0.3), 3.0 * (smooth_field(4, 30) > uniform(1, 3)), changes)
    difference = materials * ~chance(0.08) + shading * log_uniform(0.05, 1.5) + busy * roughness
    difference += chance(0.3) * log_uniform(0.1, 1.5) * changes + smooth_field(0.7, 30) * log_uniform(0.02, 0.4)
    return standardised(difference) * torch.where(chance(0.5), -1, 1)


@torch.no_grad()
def _denoised(network: Network, group: Degraded) -> Tensor:
    image = (group.truth + group.noise)[:, None]
    image = image - image.mean((2, 3), keepdim=True)
    with torch.autocast("cpu", torch.bfloat16):
        noise = network(image.bfloat16(), torch.ones_like(image).bfloat16(), group.condition.bfloat16())[:, :1]
    return (image - noise)[:, 0]
