"""Output files that appear whole or not at all, and never in the place of an input."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from evrt.errors import InputError
from evrt.io.kinds import check_kind


def is_stream(path: Path) -> bool:
    """A pipe or a device is written to directly: renaming a file over it would destroy it."""
    return path.exists() and not path.is_file() and not path.is_dir()


def check_outputs(outputs: Iterable[tuple[Path | None, str]], inputs: Iterable[str | Path]) -> None:
    """Refuse outputs that are inputs, or files of an input folder, or each other, by any name or link.

    Each comes with its kind, from `evrt.io.kinds`, and is None if it is not wanted.
    """
    sources = [Path("/dev/stdin" if source == "-" else os.path.expanduser(source)) for source in inputs]
    sources += [part for folder in sources if folder.is_dir() for part in folder.iterdir()]
    taken = {_identity(source): f"the input {source}" for source in sources if source.is_file()}
    wanted = [(output, kind) for output, kind in outputs if output and not is_stream(output)]
    for output, _ in wanted:
        if output.is_dir():
            raise InputError(f"The output {output} is a folder. Name a file.")
        if (identity := _identity(output)) in taken:
            raise InputError(f"The output {output} would overwrite {taken[identity]}. Choose another name.")
        if output.exists() and not os.access(output, os.W_OK):
            raise InputError(f"The output {output} is write-protected. Choose another name.")
        taken[identity] = "another output"
    for output, kind in wanted:
        check_kind(output, kind)


def _identity(path: Path) -> object:
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else os.path.realpath(path)


def _places(path: Path, ending: str) -> tuple[Path, Path]:
    """The file that `path` leads to, its folder made, and a name of this process's own beside it."""
    target = Path(os.path.realpath(path))
    with naming(path):
        target.parent.mkdir(parents=True, exist_ok=True)
    # Short and plain, so that any file system and any encoder takes it.
    name = target.name[:50].encode("ascii", "ignore").decode()
    return target, target.with_name(f"{name}.{os.getpid()}-{hash(target) & 0xFFFF:04x}.{ending}")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Let an error from the system name the user's output, where it would name a temporary file or none."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from error


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """An empty file to write, which takes the place of `path` only if the block ends without an error."""
    if is_stream(path):
        yield path
        return
    target, partial = _places(path, "partial")
    with naming(path):
        partial.touch(exist_ok=False)
    try:
        yield partial
        with naming(path):
            if target.exists():
                shutil.copymode(target, partial)
                with partial.open("rb") as file:
                    os.fsync(file.fileno())  # Or a power cut could take both the old file and the new.
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def in_place(path: Path) -> Iterator[Path]:
    """For a file that others read as it grows. An earlier one waits beside it, and returns after an error."""
    if is_stream(path):
        yield path
        return
    target, earlier = _places(path, "earlier")
    with naming(path):
        if target.exists() and target.stat().st_size:
            target.replace(earlier)
    try:
        yield target
    except BaseException:
        if earlier.exists():
            earlier.replace(target)
        elif target.exists() and not target.stat().st_size:
            target.unlink()
        raise
    earlier.unlink(missing_ok=True)
