"""The training loop."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import count, cycle, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.nn.examples import Budget, Example
from fieldwise.nn.training.augmentation import Views
from fieldwise.nn.training.networks import Probe, Segmenter

BATCH, RATE, ENCODER_SHARE, WEIGHT_DECAY, WARM_UP_STEPS = 8, 4e-3, 0.25, 0.05, 10
# After this share of the training, the held-out labels are scored, and then join the rest.
SCORED_AT = 0.7
MAX_SCORED = 48
# The share of a budget of time that is left for the export, and that by which a frozen encoder has done its work.
EXPORT_SHARE, ENCODING_SHARE = 0.04, 0.55
# A frozen encoder sees each frame up to so many times. Each view takes a megabyte.
VIEWS_PER_FRAME, MAX_VIEWS = 12, 1500
MIN_STEPS, MOMENTUM = 10, 0.1


@contextmanager
def repeatable(seed: int, threads: int) -> Iterator[None]:
    """The program's own random numbers and threads are left as they were."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.random.fork_rng([]), torch.enable_grad():
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(before)


class Trainer:
    def __init__(self, network: Segmenter, budget: Budget, pictures: bool, rng: np.random.Generator) -> None:
        self._device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        if self._device.type != "cpu":
            budget.count_waiting()
        self._network = network.to(self._device, memory_format=torch.channels_last)
        self._budget, self._pictures, self._rng = budget, pictures, rng
        self._encoded: list[tuple[int, Tensor, Tensor]] = []
        """Of each view that a frozen encoder has seen: the number of its example, its features and its target."""
        self.steps = 0

    def fit(self, examples: Sequence[Example]) -> Array:
        """Return the confusion matrix of the held-out labels, with a row for each true class."""
        rest = [
            each._replace(target=each.target * ~each.held_out) if each.held_out.any() else each for each in examples
        ]
        if isinstance(self._network, Probe):
            self._encode(examples)
        groups: list[dict[str, Any]] = [{"params": [], "share": 1.0}, {"params": [], "share": ENCODER_SHARE}]
        for name, parameter in self._network.named_parameters():
            groups[name.startswith("encoder.")]["params"] += [parameter] * parameter.requires_grad
        optimiser = torch.optim.AdamW([g for g in groups if g["params"]], weight_decay=WEIGHT_DECAY, fused=True)
        start, end = self._budget.spent(), 1 if self._budget.steps else 1 - EXPORT_SHARE
        self._descend(self._batches(rest, held_out=False), optimiser, (start, end), SCORED_AT)
        confusion = self._confusion([each for each in examples if each.held_out.any()], len(examples[0].target))
        self._descend(self._batches(examples, held_out=True), optimiser, (start, end), 1)
        if not self._budget.steps and self.steps < MIN_STEPS:
            raise InputError("The time ran out before the training had begun: raise minutes (--minutes), or set steps.")
        return confusion

    def _descend(self, batches: Iterator[Any], optimiser: Any, span: tuple[float, float], until: float) -> None:
        """The rate falls linearly to 0 over a span of the budget."""
        learner = self._network.train().head if self._encoded else self._network.train()
        while span[0] < span[1] and (done := (self._budget.spent(self.steps) - span[0]) / (span[1] - span[0])) < until:
            self.steps += 1
            for group in optimiser.param_groups:
                group["lr"] = RATE * group["share"] * (1 - done) * min(self.steps / WARM_UP_STEPS, 1)
            # The first steps are averaged alike, or a short run would keep the statistics that it started with.
            for norm in (layer for layer in learner.modules() if isinstance(layer, torch.nn.BatchNorm2d)):
                norm.momentum = max(1 / self.steps, MOMENTUM)
            inputs, target = next(batches)
            with self._half_precision():
                logits = learner(self._moved(inputs))
            optimiser.zero_grad()
            loss(logits.float().contiguous(), target.to(self._device)).backward()
            optimiser.step()

    def _batches(self, examples: Sequence[Example], held_out: bool) -> Iterator[tuple[Tensor, Tensor]]:
        """A frozen encoder's views are resampled already, so one with any held-out label is held out whole."""
        if self._encoded:
            seen = [view for view in self._encoded if held_out or not examples[view[0]].held_out.any()]
            for _ in count():
                _, features, targets = zip(*(seen[n] for n in self._rng.integers(len(seen), size=BATCH)), strict=True)
                yield torch.cat(features), torch.cat(targets)
        views = Views([each for each in examples if each.target.any()], self._network.side, self._pictures, self._rng)
        for _ in count():
            yield views.batch(BATCH)

    @torch.no_grad()
    def _encode(self, examples: Sequence[Example]) -> None:
        """Each frame once as it is, and then in random views for as long as the budget allows."""
        views, steps = Views(examples, self._network.side, self._pictures, self._rng), self._budget.steps
        most = min(VIEWS_PER_FRAME * len(examples), MAX_VIEWS, max(steps or MAX_VIEWS, len(examples)))
        order = sorted(self._rng.permutation(len(examples)), key=lambda n: n != _first_learned(examples))
        for turn, number in enumerate(islice(cycle(order), most)):
            if turn and self._budget.spent() > ENCODING_SHARE:
                break
            example = examples[number]
            image, target = views.of(example) if turn >= len(order) else map(_batched, example[:2])
            with self._half_precision():
                features = self._network.encoder(self._moved(image))
            kept = features.bfloat16() if self._has_half_precision() else features
            self._encoded.append((number, kept, functional.adaptive_avg_pool2d(target, 2 * features.shape[-1])))

    @torch.no_grad()
    def _confusion(self, examples: Sequence[Example], classes: int) -> Array:
        self._network.eval()
        counts = np.zeros(classes**2, np.int64)
        for image, target, held_out in examples[:: -(-len(examples) // MAX_SCORED) or 1]:
            (rows, cols), side = held_out.shape, self._network.side
            inputs = self._moved(_batched(image))
            with self._half_precision():
                if side:
                    logits = self._network(functional.interpolate(inputs, side, mode="bilinear")).float()
                    logits = functional.interpolate(logits, (rows, cols), mode="bilinear")
                else:
                    logits = self._network(functional.pad(inputs, (0, -cols % 8, 0, -rows % 8), "replicate"))
            found = logits[0, :, :rows, :cols].argmax(0).cpu().numpy()
            counts += np.bincount((target.argmax(0) * classes + found)[held_out], minlength=classes**2)
        return counts.reshape(classes, classes)

    def _moved(self, batch: Tensor) -> Tensor:
        return batch.to(self._device, memory_format=torch.channels_last)

    def _has_half_precision(self) -> bool:
        """Where the processor has no bfloat16 of its own, it is slower than single precision."""
        return self._device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    def _half_precision(self) -> AbstractContextManager[Any]:
        return torch.autocast("cpu", torch.bfloat16, self._has_half_precision())


def loss(logits: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy plus Dice loss, on the labelled pixels, and of the classes that the batch has."""
    target = functional.adaptive_avg_pool2d(target, logits.shape[2:]) if target.shape != logits.shape else target
    logs, sizes = logits.log_softmax(1), target.sum((0, 2, 3))
    found = logs.exp() * target.sum(1, keepdim=True)
    dice = 2 * (found * target).sum((0, 2, 3)) / (found.sum((0, 2, 3)) + sizes + 1e-3)
    return -(target * logs).sum() / (sizes.sum() + 1e-3) + 1 - dice.sum() / (sizes > 0).sum().clamp(min=1)


def _batched(values: Array) -> Tensor:
    return torch.from_numpy(values)[None]


def _first_learned(examples: Sequence[Example]) -> int:
    """It is encoded first, so that there is something to learn from however soon the time runs out."""
    return next(number for number, each in enumerate(examples) if not each.held_out.any())
