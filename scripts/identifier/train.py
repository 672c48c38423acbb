"""Train one of the identifier's two networks on files that examples.py wrote, and store it in the package.

    python examples.py PICTURES examples.npz 1 70000
    python train.py curve 12000 examples.npz
    python train.py spectrum 20000 examples.npz

PICTURES is laid out and credited as in ../denoiser/README.md. All three take about a quarter of an hour on one core.
A network that the package holds already is trained further, if its inputs are the same.
"""

import sys

import numpy as np
import torch
from examples import SIZES
from torch.nn import functional

from fieldwise.noise.estimation import network, spectrum

BATCH, RATE, HEADS, WIDTH, SUMMARY, HIDDEN = 64, 4e-3, 3, 48, 48, 96
# The level is this quantile of what it might be: in doubt, it is better to leave noise than to remove detail.
QUANTILE = 0.42
TABLE = torch.tensor(spectrum.COVARIANCES, dtype=torch.float32)
TRANSPOSED_CELLS = torch.arange(25).reshape(5, 5).T.flatten()


def initial(block_features, band_features, band_outputs):
    pooled = HEADS * (WIDTH + block_features) + band_features
    shapes = {
        "first": (block_features, WIDTH),
        "first_context": (band_features, WIDTH),
        "second": (WIDTH, WIDTH),
        "first_attention": (WIDTH, HEADS),
        "summary": (pooled, SUMMARY),
        "third": (WIDTH, WIDTH),
        "third_context": (SUMMARY, WIDTH),
        "second_attention": (WIDTH, HEADS),
        "fourth": (pooled + SUMMARY, HIDDEN),
        "fifth": (HIDDEN, HIDDEN),
        "block_output": (WIDTH, 2),
        "band_output": (HIDDEN, band_outputs),
    }
    weights = {
        name: torch.randn(shape) / shape[0] ** 0.5 / (1 + 9 * ("output" in name)) for name, shape in shapes.items()
    }
    return weights | {f"{name}_bias": torch.zeros(shape[1]) for name, shape in shapes.items() if "context" not in name}


def laplace(misses, log_scales):
    """The negative log likelihood of absolute misses. Each scale has a floor, or the easy cases would rule."""
    return misses * torch.exp(-log_scales) + log_scales


def curve_loss(weights, blocks, band, targets, block_targets):
    outputs = network.forward(weights, blocks, band, torch)
    hypothesis = targets[:, 0].long()
    kind = functional.cross_entropy(outputs.band[:, :5], hypothesis, label_smoothing=0.003)
    curved = (hypothesis > 0).float()
    shifted = functional.binary_cross_entropy_with_logits(outputs.band[:, 5], targets[:, 1], weight=curved)
    variances = laplace((outputs.blocks[..., 0] - block_targets).abs() + 0.03, outputs.blocks[..., 1]).mean(1)
    linear = ((hypothesis == 1) | (hypothesis == 2)) * targets[:, 1]
    height = laplace((outputs.band[:, 6] - targets[:, 2]).abs() + 0.03, outputs.band[:, 7]) * linear
    right = (outputs.band[:, :5].argmax(1) == hypothesis).float().mean()
    return kind + shifted + 0.5 * height.mean() + 0.5 * (variances * (0.2 + 0.8 * curved)).mean(), right


def spectrum_loss(weights, blocks, band, targets, _):
    if torch.rand(()) < 0.5:
        blocks = torch.cat([blocks[..., TRANSPOSED_CELLS], blocks[..., 25:]], -1)
        band, targets = torch.cat([band[:, :-2], band[:, -2:].flip(1)], 1), targets[:, [0, 1, 3, 2, 5, 4]]
    outputs = network.forward(weights, blocks, band, torch)
    covariances = spectrum.noise_covariances(blocks, outputs, TABLE, torch)
    variance, tolerance, lags = targets[:, 0], targets[:, 1], targets[:, 2:]
    slack = tolerance + spectrum.NEGLIGIBLE
    # A picture's own noise is unknown: it is put at a third of the tolerance, and misses within that count little.
    miss = torch.log((covariances[:, 0] + slack) / (variance + slack + tolerance / 3))
    level = laplace(2 * torch.maximum((1 - QUANTILE) * miss, -QUANTILE * miss) + 0.04, outputs.band[:, 25])
    lag_miss = (covariances[:, 1:] / covariances[:, :1] - lags).abs().mean(1)
    correlation = laplace(lag_miss + 0.015, outputs.band[:, 26] - 2) * variance / (variance + slack)
    return level.mean() + 0.5 * correlation.mean() + 0.3 * miss.abs().mean(), (miss.abs() < 0.2).float().mean()


def load(name, paths):
    """For each number of blocks: the blocks' features, the band's, and the targets of both."""
    files, parts = [np.load(path) for path in paths], ("blocks", "band", "targets", "block_targets")
    return [
        [torch.from_numpy(np.concatenate([file[f"{name}.{size}.{part}"] for file in files])) for part in parts]
        for size in SIZES
    ]


def main(name, steps, *paths):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    groups, steps = load(name, paths), int(steps)
    loss, outputs = {"curve": (curve_loss, 8), "spectrum": (spectrum_loss, 27)}[name]
    weights = initial(groups[0][0].shape[-1], groups[0][1].shape[-1], outputs)
    stored = dict(np.load(network.WEIGHTS_FILE)) if network.WEIGHTS_FILE.exists() else {}
    if all(np.shape(stored.get(f"{name}.{key}")) == value.shape for key, value in weights.items()):
        weights = {key: torch.tensor(stored[f"{name}.{key}"]).float() for key in weights}
    optimiser = torch.optim.AdamW([w.requires_grad_() for w in weights.values()], RATE, (0.9, 0.98), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(step / 100, 1 - step / steps))
    shares, recent = torch.tensor([float(len(group[0])) for group in groups]), []
    for step in range(1, steps + 1):
        group = groups[int(torch.multinomial(shares, 1))]
        # The last twentieth is kept back, to show overfitting.
        chosen = torch.randint(len(group[0]) * 19 // 20, (BATCH,))
        blocks, band, targets, block_targets = (part[chosen] for part in group)
        some = torch.randperm(blocks.shape[1])[: max(blocks.shape[1] // 2, 48)]
        value, right = loss(weights, blocks[:, some].float(), band, targets, block_targets[:, some].float())
        optimiser.zero_grad()
        value.backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1)
        optimiser.step()
        schedule.step()
        recent.append((value.item(), right.item()))
        if step % (steps // 5) == 0:
            with torch.no_grad():
                held = [loss(weights, *(part[len(part) * 19 // 20 :].float() for part in group)) for group in groups]
            held = np.average(held, axis=0, weights=shares)
            print(f"{step}: loss, share right: {np.mean(recent[-300:], axis=0).round(3)}, held out {held.round(3)}")
    stored = dict(np.load(network.WEIGHTS_FILE)) if network.WEIGHTS_FILE.exists() else {}
    stored |= {f"{name}.{key}": value.detach().numpy().astype(np.float16) for key, value in weights.items()}
    np.savez_compressed(network.WEIGHTS_FILE, **stored)


if __name__ == "__main__":
    main(*sys.argv[1:])
