"""The commands `score` and `demo`: their options, and nothing heavy until they run."""

import os
from importlib.resources import as_file, files
from pathlib import Path
from typing import Annotated, Literal

import typer

from streamlof.cli.job import Job, ReadOptions
from streamlof.cli.options import ModelOptions, option_group, split_list, with_model_options

Format = Literal["csv", "tsv", "jsonl", "parquet"]

_TIME_FORMATS = ("dmy", "mdy", "serial", "s", "ms", "us", "ns")
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

_output, _state = option_group("Output"), option_group("State")
_input = option_group("Input (told from the data unless given)")

Report = Annotated[Path | None, _output("Write a self-contained HTML report.", metavar="FILE")]


def _delimiter(text: str) -> str:
    text = _DELIMITERS.get(text, text)
    if len(text) != 1 or not text.isascii() or text in '"\r\n' or text.isalnum():
        raise typer.BadParameter("give one ASCII punctuation mark, or tab or space")
    return text


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise typer.BadParameter(f"{name!r} is unknown; try cp1252, latin-1, utf-16 or shift_jis") from None
    return name


def _time_format(text: str) -> str:
    if text not in _TIME_FORMATS and "%" not in text:
        raise typer.BadParameter(f"give one of {', '.join(_TIME_FORMATS)}, or a pattern such as %Y%m%d")
    return text


@with_model_options
def score(
    file: Annotated[
        Path, typer.Argument(help="CSV, TSV, JSON Lines or Parquet, gzipped or not; - for standard input.")
    ],
    model: ModelOptions,
    output: Annotated[
        Path | None, _output("Write rows here, in the format of its name.", "--output", "-o", metavar="FILE")
    ] = None,
    output_format: Annotated[Format | None, _output("Default: by -o's name, else as the input.")] = None,
    alerts_only: Annotated[bool, _output("Write only the alerts.", "--alerts-only")] = False,
    explain: Annotated[bool, _output("Add the threshold, and each alert's reasons.", "--explain")] = False,
    report: Report = None,
    label: Annotated[str | None, _output("Measure accuracy against this column.", metavar="COLUMN")] = None,
    positive: Annotated[str | None, _output("The label that marks an outlier.", metavar="VALUE")] = None,
    state: Annotated[
        Path | None, _state("Resume from this file if it exists; save to it on exit.", metavar="FILE")
    ] = None,
    no_learn: Annotated[
        bool, _state("Judge by the saved model and leave it as it is.", "--no-learn")
    ] = False,
    format: Annotated[Format | None, _input("The input's format.")] = None,
    encoding: Annotated[str | None, _input("Such as cp1252.", parser=_encoding, metavar="NAME")] = None,
    delimiter: Annotated[
        str | None, _input("A mark, or tab or space.", parser=_delimiter, metavar="MARK")
    ] = None,
    header_line: Annotated[int | None, _input("The header's line; 0 for none.", min=0, metavar="N")] = None,
    columns: Annotated[list[str] | None, _input("Name all the columns of a CSV.", metavar="A,B")] = None,
    decimal: Annotated[Literal["point", "comma"] | None, _input("The decimal mark.")] = None,
    time_format: Annotated[
        str | None,
        _input(f"{', '.join(_TIME_FORMATS)} or a strptime pattern.", parser=_time_format, metavar="FORMAT"),
    ] = None,
    missing: Annotated[list[str] | None, _input("More values that mean missing.", metavar="A,B")] = None,
) -> None:
    """Score every row of a file or a pipe, in order, and flag the outliers.

    Exit status: 0 if every row was scored, 1 if some were bad, 2 if it could not go on.
    """
    if positive is not None and label is None:
        raise typer.BadParameter("--positive needs --label")
    mark = {"point": ".", "comma": ",", None: None}[decimal]
    reading = ReadOptions(
        format, encoding, delimiter, header_line, split_list(columns), mark, time_format, split_list(missing)
    )
    # Someone at a terminal who asks for a report does not want every row there too.
    report_only = report and os.isatty(1) and not (output or output_format or alerts_only)
    job = Job(
        file,
        model,
        reading,
        writes_rows=not report_only,
        output=None if str(output) in ("-", "/dev/stdout") else output,
        output_format=output_format,
        alerts_only=alerts_only,
        explain=explain,
        label=label,
        positive=positive,
        report=report,
        state=state,
        learn=not no_learn,
    )
    _run(job)


@with_model_options
def demo(model: ModelOptions, report: Report = None) -> None:
    """Score the Shuttle data that comes with River: 49,097 labelled sensor rows."""
    with as_file(files("river") / "datasets" / "shuttle.csv.gz") as path:
        _run(Job(path, model, writes_rows=False, label="anomaly", report=report, title="Shuttle"))


def _run(job: Job) -> None:
    from streamlof.cli.run import run

    raise typer.Exit(run(job))
