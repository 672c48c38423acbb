"""The keywords that public functions share, each declared once with its type, its meaning and its default."""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypedDict, TypeVar, cast, get_args

from fieldwise.io.writers.protocol import Overwrite
from fieldwise.noise.description import Noise

Function = TypeVar("Function", bound=Callable[..., Any])


class Keyword(NamedTuple):
    meaning: str
    default: Any = None


class ReadOptions(TypedDict, total=False):
    nodata: Annotated[
        float | None, Keyword("The value of missing pixels, in place of the input's own and the customary ones.")
    ]
    variable: Annotated[
        str | None,
        Keyword(
            "What to read of a file: a cube's variables, a product's bands or swath, a stack's channels or frames."
        ),
    ]
    bounds: Annotated[
        tuple[float, float, float, float] | None,
        Keyword("An area of interest: west, south, east and north in degrees."),
    ]
    channel_axis: Annotated[int | None, Keyword("The axis of an array or a TIFF stack that holds its channels.")]


class TerrainOptions(TypedDict, total=False):
    """A function that has these reads a Sentinel-1 GRD product as backscatter on a map."""

    dem: Annotated[Any, Keyword("A raster of heights, on which a Sentinel-1 GRD product is geocoded.")]


class NoiseOptions(ReadOptions, total=False):
    noise: Annotated[Noise | None, Keyword("Fields that are set in it are kept, and the rest are identified.")]


class RunOptions(ReadOptions, total=False):
    tile: Annotated[int | None, Keyword("The side of the tiles, in pixels. By default it follows the scene's size.")]
    jobs: Annotated[int | None, Keyword("Threads to use: by default one for each core, up to 16.")]
    scheduler: Annotated[str | None, Keyword("The address of a Dask scheduler, whose workers then run the tiles.")]
    progress: Annotated[Callable[[int, int], None] | None, Keyword("Is told how many tiles are done, of how many.")]


class Options(NoiseOptions, RunOptions, total=False):
    pass


class SaveOptions(TypedDict, total=False):
    cog: Annotated[bool, Keyword("Write any `.tif` as a cloud-optimised GeoTIFF.", False)]
    overwrite: Annotated[
        Overwrite, Keyword('Replace the files that are named or, if "ours", only those that fieldwise wrote.', False)
    ]


class WriteOptions(SaveOptions, total=False):
    identified: Annotated[Callable[[Noise], None] | None, Keyword("Is told the noise, before the work starts.")]


class FileOptions(Options, WriteOptions, total=False):
    pass


class ProductOptions(Options, TerrainOptions, total=False):
    pass


class ProductFileOptions(FileOptions, TerrainOptions, total=False):
    pass


def with_options(function: Function) -> Function:
    """Spell out a function's `**options: Unpack[...]`, as if each were its own keyword.

    They get their defaults, a misspelt one is a `TypeError`, and they take the place of the docstring's `**options`.
    """
    signature = inspect.signature(function)
    *own, packed = signature.parameters.values()
    declared = {name: get_args(hint) for name, hint in get_args(packed.annotation)[0].__annotations__.items()}
    defaults = {name: keyword.default for name, (_, keyword) in declared.items()}

    @functools.wraps(function)
    def spelt_out(*arguments: Any, **keywords: Any) -> Any:
        for name in keywords.keys() - defaults.keys() - {parameter.name for parameter in own}:
            raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}")
        return function(*arguments, **defaults | keywords)

    shared = [
        inspect.Parameter(name, packed.KEYWORD_ONLY, default=keyword.default, annotation=kind)
        for name, (kind, keyword) in declared.items()
    ]
    spelt_out.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    entries = "\n".join(_documented(name, *declaration) for name, declaration in declared.items())
    spelt_out.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("**options", entries)
    return cast(Function, spelt_out)


def _documented(name: str, kind: Any, keyword: Keyword) -> str:
    default = "optional" if keyword.default is None else f"default {keyword.default!r}"
    kinds = re.sub(r"\w+\.| \| None$", "", inspect.formatannotation(kind))
    return f"{name} : {kinds}, {default}\n{textwrap.indent(textwrap.fill(keyword.meaning, 112), '    ')}"
