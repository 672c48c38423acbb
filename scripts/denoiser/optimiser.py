"""Muon (Jordan and others, 2024) for the inner convolutions, and Adam for the rest."""

from collections import defaultdict

import torch
from torch import Tensor, nn

MATRIX_RATE, OTHER_RATE, DECAY, MOMENTUM = 1.5e-3, 1e-3, 0.02, 0.95
# The weights that are kept are a moving average over about this many steps.
AVERAGED_STEPS = 400


class Optimiser:
    def __init__(self, network: nn.Module) -> None:
        self.network = network
        self.matrices, others = defaultdict(list), []
        for name, weight in network.named_parameters():
            inner = weight.ndim == 4 and name.startswith(("encode", "decode", "reduce", "guidance.reduce"))
            (self.matrices[weight.shape] if inner else others).append(weight)
        self.momenta = {shape: torch.zeros(len(w), shape[0], shape[1:].numel()) for shape, w in self.matrices.items()}
        self.adam = torch.optim.Adam(others, OTHER_RATE, (0.9, 0.99), fused=True)
        self.average = {name: weight.clone() for name, weight in network.state_dict().items()}

    def step(self, loss: Tensor, rate: float) -> None:
        """`rate` is a share of the full learning rates."""
        self.network.zero_grad()
        loss.backward()
        if torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1).isfinite():
            self._update(rate)

    @torch.no_grad()
    def _update(self, rate: float) -> None:
        self.adam.param_groups[0]["lr"] = OTHER_RATE * rate
        self.adam.step()
        for shape, weights in self.matrices.items():
            gradient = torch.stack([weight.grad for weight in weights]).flatten(2)
            direction = _orthogonalised(gradient.lerp(self.momenta[shape].lerp_(gradient, 1 - MOMENTUM), MOMENTUM))
            for weight, change in zip(weights, direction, strict=True):
                weight.mul_(1 - MATRIX_RATE * rate * DECAY)
                weight.sub_(change.reshape(shape), alpha=MATRIX_RATE * rate * 0.2 * shape[1:].numel() ** 0.5)
        for name, weight in self.network.named_parameters():
            self.average[name].lerp_(weight, 1 / AVERAGED_STEPS)


def _orthogonalised(x: Tensor) -> Tensor:
    """The nearest matrices with orthogonal rows, roughly, by Newton-Schulz steps."""
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)).bfloat16()
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()
