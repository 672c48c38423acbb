"""The task of colouring one image by an elastic map."""

from collections.abc import Sequence

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Source
from fieldwise.engine.task import Task
from fieldwise.tasks.elastic.colouring import Colouring
from fieldwise.tasks.elastic.result import colour_outputs


class ColourTask(Task[Colouring]):
    def __init__(self, colouring: Colouring, source: Source, header: Header) -> None:
        refuse_other_bands([len(colouring.features.centre), source.shape[0]])
        self._colouring, self.source, self.outputs = colouring, source, colour_outputs(source.shape, header)

    @property
    def pixel_bytes(self) -> int:
        return 320 + super().pixel_bytes

    def fit(self) -> Colouring:
        return self._colouring


def refuse_other_bands(counts: Sequence[int]) -> None:
    if len(distinct := sorted(set(counts))) > 1:
        raise InputError(
            f"The images have {' and '.join(map(str, distinct))} bands: take grey and colour ones in separate runs."
        )
