"""The command line: it parses, calls and prints. Commands import the library only when they run."""

import pkgutil
import sys
from importlib import import_module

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


# A module here adds its commands with `register(app)`.
for _module in pkgutil.iter_modules(__path__):
    if register := getattr(import_module(f"{__name__}.{_module.name}"), "register", None):
        register(app)


def main() -> None:
    try:
        app()
    except EvrtError as error:
        print(f"evrt: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
