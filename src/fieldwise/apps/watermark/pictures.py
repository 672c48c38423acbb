"""A still picture, as luma and Cb, and its marked copy."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from fieldwise import __version__
from fieldwise.apps.watermark.embedding import TO_RGB
from fieldwise.apps.watermark.format import grid_shape
from fieldwise.apps.watermark.resizing import resized, with_change
from fieldwise.core.errors import InputError, ReadError
from fieldwise.core.header import Header
from fieldwise.core.quiet import ignoring
from fieldwise.core.types import Array
from fieldwise.io.writers.provenance import SOFTWARE

FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP")
JPEG = {"quality": 95, "subsampling": 0}
SETTINGS: dict[str, dict[str, Any]] = {".png": {}, ".jpg": JPEG, ".jpeg": JPEG, ".webp": {"lossless": True}}
# ITU-R BT.601, in the levels of video.
FROM_RGB = np.array([[0.2568, 0.5041, 0.0979], [-0.1482, -0.291, 0.4392]], np.float32)
OFFSETS = np.array([16, 128], np.float32)[:, None, None]
# The tags that describe a photograph and its owner. Others describe how a file was stored.
EXIF_TAGS = ("Artist", "Copyright", "DateTime", "ImageDescription", "Make", "Model")


class Picture:
    """Upright, in 8 bits."""

    def __init__(self, path: Path, image: Any) -> None:
        self.path = path
        deep = image.mode.startswith(("I", "F")) or ";16" in str(image.tile)
        several = getattr(image, "n_frames", 1) > 1 and image.format != "MPO"
        self.is_whole = not (deep or several or image.mode in ("CMYK", "LAB"))
        """Whether one frame of 8-bit grey or RGB holds all of it."""
        image = ImageOps.exif_transpose(image)
        self.info, self.exif = image.info, image.getexif()
        if image.mode.startswith("I;16"):
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        self.is_grey = image.mode in ("1", "L", "LA")
        self._image: Image.Image = image.convert(("L" if self.is_grey else "RGB") + "A" * image.has_transparency_data)
        self.shape = image.height, image.width

    @classmethod
    def open(cls, path: Path) -> "Picture | None":
        """None if it is not a picture."""
        try:
            with ignoring(), path.open("rb") as file, Image.open(file, formats=FORMATS) as image:
                return cls(path, image)
        except UnidentifiedImageError:
            if path.suffix.lower() not in (*SETTINGS, ".tif", ".tiff", ".bmp"):
                return None
            raise ReadError(f"{path} cannot be opened as a picture: check that it is one, and is whole.") from None
        except Image.DecompressionBombError:
            raise InputError(f"{path} has too many pixels: scale it to 170 megapixels or less.") from None
        except (OSError, SyntaxError, ValueError) as error:
            raise ReadError(f"{path} cannot be read ({error}): copy or export it again.") from None

    def on_grid(self) -> Array:
        colours = self._image.split()[: 1 if self.is_grey else 3]
        bands = np.array([resized(np.array(band), grid_shape(self.shape)) for band in colours])
        return np.asarray(np.tensordot(FROM_RGB, np.broadcast_to(bands, (3, *bands.shape[1:])), 1) + OFFSETS)

    def changed(self, change: Array) -> Image.Image:
        bands = list(self._image.split())
        for band, amounts in enumerate(TO_RGB[: 1 if self.is_grey else 3]):
            bands[band] = Image.fromarray(with_change(np.asarray(bands[band]), np.tensordot(amounts, change, 1), 255))
        return Image.merge(self._image.mode, bands)

    @property
    def has_transparency(self) -> bool:
        return self._image.mode.endswith("A") and np.asarray(self._image.getchannel("A")).min() < 255


@dataclass(frozen=True)
class PictureOutput:
    """An `Output` whose sink takes the marked image. It keeps the colour profile, the resolution and the credits."""

    name: str
    source: Picture
    endings: tuple[str, ...] = tuple(SETTINGS)

    @property
    def header(self) -> Header:
        return Header(files=(str(self.source.path),))

    def check(self, path: Path) -> None:
        if SETTINGS.get(path.suffix.lower()) is JPEG and self.source.has_transparency:
            raise InputError(f"A JPEG cannot hold the transparency of {self.source.path}: write .png or .webp.")

    def is_ours(self, path: Path) -> bool:
        with suppress(OSError, Image.DecompressionBombError), ignoring(), Image.open(path, formats=FORMATS) as image:
            return str(image.getexif().get(ExifTags.Base.Software)).startswith(SOFTWARE)
        return False

    @contextmanager
    def open(self, path: Path, cog: bool) -> Iterator[list[Image.Image]]:
        yield (sink := list[Image.Image]())
        exif, settings = Image.Exif(), SETTINGS[path.suffix]
        exif.update({tag: text for tag, text in self.source.exif.items() if ExifTags.TAGS.get(tag) in EXIF_TAGS})
        exif[ExifTags.Base.Software] = f"{SOFTWARE} {__version__}"
        kept = {name: self.source.info[name] for name in ("icc_profile", "dpi") if self.source.info.get(name)}
        image = sink[0].convert(sink[0].mode.removesuffix("A")) if settings is JPEG else sink[0]
        image.save(path, exif=exif, **settings, **kept)
