"""What commands print on stderr, and the exit status that goes with an error."""

import errno
import sys

from evrt.errors import EvrtError, InputError, MissingError

INTERRUPTED = 130
EXPECTED_ERRORS = (EvrtError, OSError, MemoryError)

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def report(error: BaseException) -> int:
    """Print one of EXPECTED_ERRORS as its cause and remedy, and return the exit status."""
    if isinstance(error, OSError):
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
        if error.errno in _NO_ROOM:
            error = MissingError(f"{cause}. Free some space, or write to another disk.")
        else:
            error = InputError(f"{cause}. Check the path and its permissions.")
    elif not isinstance(error, EvrtError):
        error = MissingError("Out of memory. Check the sensor size, or choose a shorter window.")
    say(f"evrt: {error}")
    return error.exit_status
