"""Blind restoration, segmentation and classification of noisy rasters: radar, multispectral and microscopy."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi load on first use, so that the command line starts without the numerical libraries.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


class _Applications:
    """Lets `import fieldwise.watermark` give `fieldwise.apps.watermark`, and so for each application."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, last = name.partition(".")
        return (
            ModuleSpec(name, self) if package == __name__ and last in import_module(".apps", __name__).__all__ else None
        )

    def create_module(self, _: ModuleSpec) -> None:
        pass

    def exec_module(self, alias: ModuleType) -> None:
        sys.modules[alias.__name__] = import_module(alias.__name__.replace(".", ".apps."))


sys.meta_path.append(_Applications())
