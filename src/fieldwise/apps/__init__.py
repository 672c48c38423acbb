"""Whole applications on the tasks, each behind an optional extra. `apps.watermark` is also `fieldwise.watermark`."""

import pkgutil

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, [app.name for app in pkgutil.iter_modules(__path__)])
