"""What `analyze` returns."""

from dataclasses import dataclass
from pathlib import Path

from fieldwise.tasks.segmentation.result import RegionSummary


@dataclass(frozen=True)
class Analysis:
    """What `analyze` wrote.

    Attributes
    ----------
    files : tuple of Path
        The clean image, its error bars, the regions and the report.
    regions : RegionSummary
    """

    files: tuple[Path, ...]
    regions: RegionSummary
