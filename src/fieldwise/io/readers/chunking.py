"""Inputs that are used together, of which only some are chunked."""

from typing import Any

import numpy as np


def chunked_alike(*images: Any) -> list[Any]:
    """If any image is chunked, those in memory become so too, so that results stay lazy."""
    if not any(hasattr(image.data if hasattr(image, "dims") else image, "dask") for image in images if _array(image)):
        return list(images)
    return [_chunked(image) if _array(image) else image for image in images]


def _array(image: Any) -> bool:
    return getattr(image, "ndim", 0) >= 2


def _chunked(image: Any) -> Any:
    import dask.array

    if isinstance(image, np.ndarray):
        return dask.array.from_array(image, name=False)
    return image.chunk("auto") if hasattr(image, "dims") and image.chunks is None else image
