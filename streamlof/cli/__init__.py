"""The `streamlof` command. Modules that define commands import nothing heavy, so that --help is quick."""

import gc


def main() -> None:
    from streamlof.cli.app import build_app

    try:
        build_app()()
    finally:
        gc.freeze()  # spares the exit a last collection of numba's many objects
