"""The command line: it parses, calls and prints. Commands import the library only when they run."""

import sys

import typer

from evrt.errors import EvrtError

app = typer.Typer(
    help="Find the objects that move on their own in an event camera's stream.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    try:
        app()
    except EvrtError as error:
        print(f"evrt: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
