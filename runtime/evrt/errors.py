"""The errors that evrt expects. Each message names the cause and the remedy in one or two lines."""

from importlib import import_module
from types import ModuleType


class EvrtError(Exception):
    """An expected failure; the command line prints it without a traceback."""

    exit_status = 1


class InputError(EvrtError, ValueError):
    """Bad usage or bad input."""

    exit_status = 2


class MissingError(EvrtError, RuntimeError):
    """Something is missing on this machine: a GPU, TensorRT, an extra."""

    exit_status = 3


class EvrtWarning(UserWarning):
    """evrt went on, and the user should know what it did."""


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module that one of evrt's extras installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingError(
            f"{purpose} needs {error.name or module}, which did not import ({error}).\n"
            f"Install evrt again with its extra [{extra}]. In a checkout: pip install '.[{extra}]'"
        ) from error
