"""Simulate examples, and store what the networks see of them with the right answers.

python examples.py PICTURES OUT.npz SEED COUNT
"""

import sys
from collections import defaultdict

import numpy as np
from simulation import Simulation

from fieldwise.noise import speckle
from fieldwise.noise.estimation import curve, spectrum
from fieldwise.noise.estimation.between_bands import SharedDetail, mixed
from fieldwise.noise.estimation.blocks import Blocks

SIDES = {20: 1, 32: 5, 48: 3, 64: 6, 96: 6, 128: 20, 192: 26, 256: 14}
# Examples are stored with one of these numbers of blocks, by repeating some, so that they can be batched.
SIZES = (32, 64, 144, 256)


def views(simulation):
    """For each network, the inputs that identification would give it for one example, and the targets."""
    example, rng = simulation.example(), simulation.rng
    image = np.asarray(example.image, float)
    bands = Blocks.cut(image[:, None])
    if not all(blocks.measurable for blocks in bands):
        return
    band = rng.integers(len(bands))
    noise = example.noise if example.stabilised is None else example.stabilised
    fields = np.nan_to_num([example.noise[band], noise[band]])
    plain, unit = Blocks.cut(np.where(np.isfinite(image[band]), fields, np.nan)[:, None])
    own_share = (
        SharedDetail.of(bands).own_shares()[band] if len(bands) > 1 else imagined(simulation, example, bands[0], plain)
    )
    own_share = own_share if simulation.chance(0.75 if len(bands) > 1 else 0.35) else np.nan
    yield "curve", curve.inputs(bands[band], own_share), *curve_targets(example, bands[band], plain, unit)
    if len(bands) > 1:
        axes = SharedDetail.of(bands).principal_axes()
        turned, noises = mixed(bands, axes), np.tensordot(axes, noise, 1)
        for n, blocks in enumerate(turned):
            yield from spectrum_view(example, blocks, noises[n], rng, turned[:n] + turned[n + 1 :], n == 0)
    if len(bands) == 1 or simulation.chance(0.5):
        yield from spectrum_view(example, stabilised(example, bands[band]), noise[band], rng)


def stabilised(example, blocks):
    shift = example.shift * example.shifted
    if example.kind == "speckle":
        return blocks.holding(speckle.bounded_intensity(blocks.pixels, example.units)).logarithm(shift)
    return blocks if example.kind == "gaussian" else blocks.over_root_of_mean(shift)


def imagined(simulation, example, blocks, noise):
    """The share of a band's detail that would be its own, beside other bands that show the same scene."""
    if example.kind == "speckle" and simulation.chance(0.15):  # Polarisations, and coherent dates, share speckle.
        return simulation.between(0.03, 1)
    logs = (noise.log_power[:, 7:] - blocks.log_power[:, 7:])[blocks.usable].mean(axis=1)
    share = np.exp(min(np.quantile(logs, 0.75), 0))
    return min(share * simulation.rng.uniform(1, 1.4) + (1 - share) * simulation.between(0.01, 1), 1)


def curve_targets(example, blocks, noise, stabilised):
    """Where a curve is fitted, a block's target is the curve at its mean, whatever its edges and clipping."""
    variances, level = noise.variances, np.maximum(blocks.means + example.shift, 1e-30)
    if example.kind == "poisson":
        variances = stabilised.variances * level
    elif example.units == "intensity":
        variances = stabilised.holding(np.exp(stabilised.pixels)).variances * level**2
    excess = np.log(variances + 1e-300) - blocks.log_detail
    height = (curve.darkest(blocks) + example.shift) / np.exp(blocks.reference / 2)
    targets = curve.HYPOTHESES.index((example.kind, example.units)), example.shifted, np.log(np.clip(height, 1e-3, 1e3))
    return targets, excess[blocks.usable].clip(-6, 8)


def spectrum_view(example, blocks, noise, rng, others=(), first=False):
    if not blocks.measurable:
        return
    noise = noise.astype(float) - noise.mean()
    side, unit = len(noise), np.exp(blocks.reference)
    variance, *lags = (np.mean(noise[r:, c:] * noise[: side - r, : side - c]) for r, c in spectrum.LAGS)
    lags = np.divide(lags, variance + 1e-300)
    told = lags[:2].clip(0) * (lags[:2] > 0.04) if variance and not others and rng.random() < 0.2 else None
    targets = [np.clip(variance / unit, 0, 1e6), min(example.tolerance**2 / unit, 1e4), *lags]
    yield "spectrum", spectrum.inputs(blocks, example.kind, told, others, first), targets, np.zeros(blocks.usable.sum())


def main(pictures, path, seed, count):
    rng, stored = np.random.default_rng(int(seed)), defaultdict(list)
    simulations = [Simulation(rng, side, pictures) for side in SIDES]
    for _ in range(int(count)):
        simulation = simulations[0].pick(dict(zip(simulations, SIDES.values(), strict=True)))
        for network, (blocks, band), targets, block_targets in views(simulation):
            size = next((size for size in SIZES if len(blocks) <= 1.15 * size), SIZES[-1])
            chosen = np.resize(rng.permutation(len(blocks)), size)
            parts = blocks[chosen].astype("f2"), band.astype("f"), np.array(targets, "f"), block_targets[chosen]
            assert all(np.isfinite(part).all() for part in parts)
            for name, part in zip(("blocks", "band", "targets", "block_targets"), parts, strict=True):
                stored[f"{network}.{size}.{name}"].append(part.astype("f2") if name == "block_targets" else part)
    np.savez(path, **stored)


if __name__ == "__main__":
    main(*sys.argv[1:])
