"""What one run is asked to do."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from streamlof.cli.options import ModelOptions
from streamlof.io.options import ReadOptions


@dataclasses.dataclass(frozen=True)
class Request:
    sources: Sequence[Path]
    model: ModelOptions
    reading: ReadOptions = dataclasses.field(default_factory=ReadOptions)
    writes_rows: bool = True
    output: Path | None = None  # None is standard output
    output_format: str | None = None
    alerts_only: bool = False
    explain: bool = False
    label: str | None = None
    positive: str | None = None
    report: Path | None = None
    title: str | None = None
    state: Path | None = None
    learn: bool = True
    monitor: bool = True
    incidents: Path | None = None  # "-" is standard output
    mute: Sequence[str] = ()
    label_delay: float | None = None
    top: int | None = None
