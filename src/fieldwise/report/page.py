"""What HTML reports share. Each is one file that needs no network."""

import base64
import io
from typing import Any

import jinja2
from PIL import Image

from fieldwise.core.types import Array

# What tells a report from any other page.
MARK = " · fieldwise</title>"


def render_page(package: str, **values: Any) -> str:
    """Fill in a package's `report.html.jinja`, which extends `page.html.jinja`. All text is escaped."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name, "") for name in (package, "fieldwise.report")])
    return jinja2.Environment(loader=loader, autoescape=True).get_template("report.html.jinja").render(**values)


def embedded(rgba: Array, quality: int) -> str:
    """In base64. WebP keeps transparency for missing pixels, at a fraction of PNG's size on noise."""
    Image.fromarray(rgba).save(stream := io.BytesIO(), "WEBP", quality=quality, method=1)
    return base64.b64encode(stream.getvalue()).decode()
