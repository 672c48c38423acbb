"""The kinds of value that the public functions take."""

import os
from typing import Any, Literal, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Seed: TypeAlias = int | np.random.Generator | None
PathLike: TypeAlias = str | os.PathLike[str]
Kind: TypeAlias = Literal["gaussian", "speckle", "poisson"]
Units: TypeAlias = Literal["intensity", "amplitude", "db"]
Method: TypeAlias = Literal["auto", "fast", "mixture", "autoregressive", "doubly-stochastic"]
Law: TypeAlias = Literal["steps", "gaussian", "gamma", "poisson"]
Contour: TypeAlias = Literal["polygon", "level-set"]
PerBand: TypeAlias = float | Array
PerAxis: TypeAlias = tuple[float, float] | Array
