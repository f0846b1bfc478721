"""The commands `score` and `demo`: their options, and nothing heavy until they run."""

import os
from importlib import resources
from pathlib import Path
from typing import Annotated, Literal

import typer

from streamlof.cli.flags import with_flags
from streamlof.cli.options import (
    DURATION,
    ModelOptions,
    incident_option,
    option_group,
    text_pairs,
    with_model_options,
)
from streamlof.cli.request import Request
from streamlof.io.errors import InputError
from streamlof.io.options import TIME_FORMATS, ReadOptions, split_list

InputFormat = Literal["csv", "tsv", "jsonl", "json", "parquet", "xlsx"]
OutputFormat = Literal["csv", "tsv", "jsonl", "parquet"]

_output, _labels, _state = map(option_group, ("Output", "Labels", "State"))
_input = option_group("Input (told from the data unless given)")

Report = Annotated[Path | None, _output("Write a self-contained HTML report.", metavar="FILE")]


@with_model_options
def score(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="CSV, TSV, JSON, Parquet or Excel, gzipped or not; - for a pipe. Several are one stream."
        ),
    ],
    model: ModelOptions,
    output: Annotated[
        Path | None, _output("Write rows here, in the format of its name.", "--output", "-o", metavar="FILE")
    ] = None,
    output_format: Annotated[
        OutputFormat | None, _output("Default: by -o's name, else as the input.")
    ] = None,
    alerts_only: Annotated[bool, _output("Write only the alerts.", "--alerts-only")] = False,
    explain: Annotated[bool, _output("Add the threshold, and each alert's reasons.", "--explain")] = False,
    report: Report = None,
    incidents: Annotated[
        Path | None,
        incident_option("Write notices as they come: JSON Lines, or CSV by its name.", metavar="FILE"),
    ] = None,
    mute: Annotated[
        list[str] | None, incident_option("Neither page nor learn between two times.", metavar="START/END")
    ] = None,
    no_monitor: Annotated[bool, incident_option("Only score rows, which is faster.", "--no-monitor")] = False,
    label: Annotated[str | None, _labels("Measure accuracy against this column.", metavar="COLUMN")] = None,
    positive: Annotated[str | None, _labels("The label that marks an outlier.", metavar="VALUE")] = None,
    label_delay: Annotated[
        float | None, _labels("With --entity: learn each label this long after its event.", **DURATION)
    ] = None,
    top: Annotated[
        int | None, _labels("Measure each day's top N. Default with --entity: 100.", min=1, metavar="N")
    ] = None,
    state: Annotated[
        Path | None, _state("Resume from this file if it exists; save to it on exit.", metavar="FILE")
    ] = None,
    no_learn: Annotated[
        bool, _state("Judge by the saved model and leave it as it is.", "--no-learn")
    ] = False,
    format: Annotated[InputFormat | None, _input("The input's format.")] = None,
    encoding: Annotated[str | None, _input("Such as cp1252.", metavar="NAME")] = None,
    delimiter: Annotated[str | None, _input("A mark, or tab or space.", metavar="MARK")] = None,
    header_line: Annotated[int | None, _input("The header's line; 0 for none.", min=0, metavar="N")] = None,
    columns: Annotated[list[str] | None, _input("Name all the columns of a table.", metavar="A,B")] = None,
    sheet: Annotated[str | None, _input("A workbook's sheet, by name or from 1.", metavar="NAME")] = None,
    records: Annotated[str | None, _input("The list to read in a JSON document.", metavar="NAME")] = None,
    pivot: Annotated[
        str | None, _input("Turn (time, tag, value) rows into a column for each tag.", metavar="TAG=VALUE")
    ] = None,
    decimal: Annotated[Literal["point", "comma"] | None, _input("The decimal mark.")] = None,
    units: Annotated[
        list[str] | None, _input("The unit to convert a column to: power=kW.", metavar="FIELD=UNIT")
    ] = None,
    time_format: Annotated[
        str | None, _input(f"{', '.join(TIME_FORMATS)} or a strptime pattern.", metavar="FORMAT")
    ] = None,
    missing: Annotated[list[str] | None, _input("More values that mean missing.", metavar="A,B")] = None,
) -> None:
    """Score every row of a file or a pipe, in order, flag the outliers and report incidents.

    Exit status: 0 if all went well, 1 if some rows were bad or most were blank, 2 if it could not go on.
    """
    for flag, value in (("--positive", positive), ("--label-delay", label_delay), ("--top", top)):
        if value is not None and label is None:
            raise typer.BadParameter(f"{flag} needs --label")
    if no_monitor and (incidents or mute):
        raise typer.BadParameter("--incidents and --mute do not go with --no-monitor")
    try:
        reading = ReadOptions(
            format=format,
            encoding=encoding,
            delimiter=delimiter,
            header_line=header_line,
            columns=split_list(columns),
            sheet=sheet,
            records=records,
            pivot=pivot,
            decimal=decimal,
            units=text_pairs("--units", units, "UNIT"),
            time_format=time_format,
            timezone=model.timezone,
            missing=split_list(missing),
        )
    except InputError as error:
        raise typer.BadParameter(with_flags(error.message)) from None
    # Someone at a terminal who asks for a report does not want every row there too.
    report_only = report and os.isatty(1) and not (output or output_format or alerts_only)
    incidents = Path("-") if str(incidents) == "/dev/stdout" else incidents
    request = Request(
        files,
        model,
        reading,
        writes_rows=not report_only and (str(incidents) != "-" or output is not None),
        output=None if str(output) in ("-", "/dev/stdout") else output,
        output_format=output_format,
        alerts_only=alerts_only,
        explain=explain,
        label=label,
        positive=positive,
        report=report,
        state=state,
        learn=not no_learn,
        monitor=not no_monitor,
        incidents=incidents,
        mute=mute or (),
        label_delay=label_delay,
        top=top,
    )
    _run(request)


@with_model_options
def demo(model: ModelOptions, report: Report = None) -> None:
    """Score the Shuttle data that comes with River: 49,097 labelled sensor rows."""
    with resources.as_file(resources.files("river") / "datasets" / "shuttle.csv.gz") as path:
        _run(Request([path], model, writes_rows=False, label="anomaly", report=report, title="Shuttle"))


def feedback(
    state: Annotated[Path, typer.Argument(help="A model that `score --state` saved.")],
    id: Annotated[str | None, typer.Argument(help="An incident's id. Without it, they are listed.")] = None,
    verdict: Annotated[
        Literal["normal", "fault"] | None,
        typer.Argument(help="normal: its like pages no more. fault: its like pages again."),
    ] = None,
) -> None:
    """Tell a saved model whether an incident was a fault or normal."""
    from streamlof.cli.feedback import give_feedback

    if id is not None and verdict is None:
        raise typer.BadParameter("say whether it was normal or a fault")
    raise typer.Exit(give_feedback(state, id, verdict))


def _run(request: Request) -> None:
    from streamlof.cli.run import run

    raise typer.Exit(run(request))
