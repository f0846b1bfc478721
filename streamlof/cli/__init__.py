"""The `streamlof` command. Modules that define commands import nothing heavy, so that --help is quick."""


def main() -> None:
    from streamlof.cli.app import build_app

    build_app()()
