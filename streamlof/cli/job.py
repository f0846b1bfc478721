"""What one run is asked to do."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from streamlof.cli.options import ModelOptions


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """What the user settled about the input. None means: tell it from the input."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_line: int | None = None
    columns: Sequence[str] = ()
    decimal: str | None = None
    time_format: str | None = None
    missing: Sequence[str] = ()


@dataclasses.dataclass(frozen=True)
class Job:
    source: Path
    model: ModelOptions
    reading: ReadOptions = ReadOptions()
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
