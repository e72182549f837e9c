"""The command line: it parses, calls and prints. Commands import the library only when they run."""

import io
import os
import pkgutil
import signal
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

import evrt
from evrt.cli.messages import EXPECTED_ERRORS, INTERRUPTED, report, say
from evrt.errors import EvrtWarning

app = typer.Typer(
    help="Find the objects that move on their own in an event camera's stream. Try `evrt demo` first.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print evrt's version.")] = False,
) -> None:
    if version or context.invoked_subcommand is None:
        print(f"evrt {evrt.__version__}" if version else context.get_help())
        raise typer.Exit


# A module here adds its commands with `register(app)`.
for _module in pkgutil.iter_modules(__path__):
    if register := getattr(import_module(f"{__name__}.{_module.name}"), "register", None):
        register(app)


def run(arguments: list[str]) -> int:
    """Run a command and return its exit status. Expected failures are printed, not raised."""
    command = typer.main.get_command(app)
    with warnings.catch_warnings():
        warnings.simplefilter("always", EvrtWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"evrt: warning: {message}")
        try:
            with command.make_context("evrt", arguments) as context:
                command.invoke(context)
            sys.stdout.flush()
        except typer.Exit as request:
            return request.exit_code
        except typer.TyperException as error:
            path = getattr(getattr(error, "ctx", None), "command_path", "evrt")
            text = error.format_message()
            say(text if text.startswith("Usage:") else f"evrt: {text}\nSee `{path} --help`.")
            return error.exit_code
        except (KeyboardInterrupt, typer.Abort):
            say("evrt: interrupted.")
            return INTERRUPTED
        except BrokenPipeError:  # The reader has what it wanted, as with `| head`.
            pass
        except EXPECTED_ERRORS as error:
            return report(error)
    return 0


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name need not be valid text.
    status = run(sys.argv[1:])
    # What a closed pipe or a full disk refused is still buffered, and Python would complain of it on exit.
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)
