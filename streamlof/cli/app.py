"""The application: the built-in commands, and those that other packages add through an entry point."""

from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from streamlof.cli.commands import demo, feedback, score
from streamlof.cli.flags import Command


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"streamlof {version('streamlof')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version)
    ] = False,
) -> None:
    """Find outliers in a file or a stream, and say why they stand out."""


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for command in (score, feedback, demo):
        app.command(cls=Command)(command)
    for entry in entry_points(group="streamlof.commands"):
        try:
            app.command(entry.name, cls=Command)(entry.load())
        except ImportError as error:
            typer.echo(f"Warning: the command {entry.name!r} cannot be loaded: {error}", err=True)
    return app
