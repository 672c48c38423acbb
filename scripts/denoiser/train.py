"""Train the denoising networks of one kind of noise. See README.md in this folder."""

import argparse
import time
from functools import partial
from itertools import count
from pathlib import Path

import cv2
import torch
from additive import additive
from examples import Batch, Examples
from guided import guided
from network import load
from optimiser import Optimiser
from pictures import Pictures
from speckle import speckle
from torch import Tensor

# Batches take these counts and sides in turn: small crops vary more, and large ones teach the coarse levels.
BATCHES = ((24, 64), (11, 96), (6, 128))
WARM_UP_STEPS, CHECKPOINT_STEPS = 150, 500


def loss_of(output: Tensor, batch: Batch, target: Tensor) -> Tensor:
    """The log of each patch's error, so that every signal-to-noise ratio counts alike, and the variance's own loss.

    For speckle the error is least at the mean amplitude. It tends to the squared error as `k` goes to 0.
    """
    noise, log_variance = output[:, :1], output[:, 1:].clamp(-9, 5)
    k = (batch.condition[:, 4, None, None, None] / 2).clamp(min=0.01)
    miss = k * (noise - target)
    bent = miss.clamp(max=2)
    error = 2 * (bent.expm1() + bent.exp() * (miss - bent) - miss) / k**2
    squares = (noise.detach() - batch.noise).square()
    negative_log_likelihood = squares * (-log_variance).exp() + log_variance

    def mean(x: Tensor) -> Tensor:
        return (x * batch.known).sum((1, 2, 3)) / (batch.known.sum((1, 2, 3)) + 1)

    return (mean(error) / (mean(squares) + 0.02) + 0.1 * mean(negative_log_likelihood)).mean()


def learn(optimiser: Optimiser, batch: Batch, target: Tensor, rate: float) -> Tensor:
    """One step towards the target. Returns the noise that the network found."""
    with torch.autocast("cpu", torch.bfloat16):
        output = optimiser.network(*(x.bfloat16() for x in batch[:4])).float()
    optimiser.step(loss_of(output, batch, target), rate)
    return output[:, :1].detach()


def train(examples: Examples, paths: dict[str, Path], minutes: float, first_rate: float, student_every: int) -> None:
    """The rate falls to zero by the clock. `fast` learns from `auto`'s estimate, which is steadier than the truth."""
    optimisers = {size: Optimiser(load(path)) for size, path in paths.items()}
    end = time.monotonic() + 60 * minutes
    for step in count(1):
        left = (end - time.monotonic()) / (60 * minutes)
        if left <= 0 or step % CHECKPOINT_STEPS == 0:
            print(f"step {step}, {time.process_time():.0f} CPU seconds, {left:.0%} left", flush=True)
            for size, optimiser in optimisers.items():
                torch.save(optimiser.average, paths[size])
        if left <= 0:
            return
        rate = first_rate * min(left, step / WARM_UP_STEPS)
        batch = examples.batch(*BATCHES[step % len(BATCHES)])
        taught = learn(optimisers["auto"], batch, batch.noise, rate)
        if "fast" in optimisers and step % student_every == 0:
            learn(optimisers["fast"], batch, taught.lerp(batch.noise, 0.2), rate)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["additive", "speckle", "guided"])
    parser.add_argument("pictures", type=Path)
    parser.add_argument("checkpoints", type=Path, help="a folder; weights that are in it are trained further")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--rate", type=float, default=1, help="the first learning rate, as a share of the full one")
    parser.add_argument("--student-every", type=int, default=2, help="steps of auto for each one of fast")
    given = parser.parse_args()
    cv2.setNumThreads(1)
    given.checkpoints.mkdir(exist_ok=True)
    if given.kind == "guided":
        leaders = (load(given.checkpoints / f"{kind}-auto.pt") for kind in ("additive", "speckle"))
        simulate, sizes = partial(guided, *leaders), ["auto"]
    else:
        simulate, sizes = {"additive": additive, "speckle": speckle}[given.kind], ["auto", "fast"]
    train(
        Examples(partial(simulate, Pictures(given.pictures))),
        {size: given.checkpoints / f"{given.kind}-{size}.pt" for size in sizes},
        given.minutes,
        given.rate,
        given.student_every,
    )
