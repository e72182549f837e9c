"""Readers and writers, a module a format."""

import os
from importlib import import_module
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO

import numpy as np

from evrt.errors import InputError, MissingError
from evrt.events import Sensor, check_sensor, check_time_unit
from evrt.io import prophesee
from evrt.io.feed import Feed
from evrt.io.recording import Recording, blame
from evrt.io.source import RESULT_FORMAT, CutShort, Options, Source

_SIGNATURES = {
    b"#!AER-DAT4": "aedat4",
    b"#!AER-DAT": "aedat2",
    b"Event Stream\2": "event_stream",
    b"\x89HDF\r\n\x1a\n": "hdf5",
    b"\x93NUMPY": "arrays",
    b"PK\x03\x04": "arrays",
    b"#ROSBAG V": "ros",
    b"\x89MCAP": "ros",
    b"SQLite format 3\0": "ros",
}
_SEQUENTIAL = ("prophesee", "aedat2", "event_stream", "text")
_FOLDER_CONTENTS = {"metadata.yaml": "ros", "*.mcap": "ros", "*.db3": "ros", "dataset_events_t.npy": "arrays"}


def read(
    path: str | os.PathLike[str] | BinaryIO,
    *,
    sensor: Sensor | None = None,
    time_unit: str | None = None,
    start_us: int | None = None,
    end_us: int | None = None,
    topic: str | None = None,
    columns: str | None = None,
) -> Recording:
    """Open a recording. Its content decides the format, not its suffix.

    `sensor` and `time_unit` ("s", "ms", "us" or "ns") apply where the file states none. The events are
    those of [start_us, end_us) on the recording's own clock. `topic` chooses among several cameras, and
    `columns` (such as "x,y,p,t") gives the order of a table's columns.

    RAW, DAT, AEDAT 2, .es and text can also come from a pipe or an open binary file, which is
    read once, as it arrives.
    """
    if isinstance(path, str | os.PathLike):
        origin: Path | BufferedIOBase = Path(os.path.expanduser(path))
    elif isinstance(path, BufferedIOBase):
        origin = path
    else:
        raise InputError(f"evrt.read takes a path or a buffered binary file, not {type(path).__name__}.")
    if start_us is not None and end_us is not None and end_us <= start_us:
        raise InputError(f"The end ({end_us} µs) must come after the start ({start_us} µs).")
    options = Options(
        None if sensor is None else check_sensor(sensor),
        None if time_unit is None else check_time_unit(time_unit),
        topic,
        columns,
    )
    name = str(origin if isinstance(origin, Path) else getattr(origin, "name", "<stream>"))
    # Freeing one large block raises glibc's thresholds, so that it reuses the memory of our arrays.
    # Handing it back to the kernel and faulting it in again is a quarter of the time of a RAW file.
    np.empty(1 << 23, np.uint8)
    with blame(name):
        if isinstance(origin, Path) and origin.is_fifo():
            origin = origin.open("rb")
        source = _open_source(origin, options)
        if topic is not None and not source.topics:
            raise InputError("It holds a single event stream: leave out --topic.")
        return Recording(name, source, options, start_us, end_us, is_pipe=not isinstance(origin, Path))


def holds_recording(path: Path) -> bool:
    """Whether a file is somebody's events, and not a result of evrt's."""
    try:
        if _recognise(Feed(path)) not in ("text", "hdf5"):
            return True
        return _open_source(path, Options()).format != RESULT_FORMAT
    except MissingError:
        return True
    except (InputError, CutShort, OSError):
        return False


def _open_source(origin: Path | BufferedIOBase, options: Options) -> Source:
    feed = Feed(origin)
    if isinstance(origin, Path) and origin.is_dir():
        module = next((module for name, module in _FOLDER_CONTENTS.items() if any(origin.glob(name))), None)
        if module is None:
            return _open_source(_events_in_folder(origin), options)
    else:
        module = _recognise(feed)
    if module not in _SEQUENTIAL and not isinstance(origin, Path):
        raise InputError(
            "Only RAW, DAT, AEDAT 2, .es and text can be read from a pipe. Give this file's path instead."
        )
    # On demand, since h5py, faery, rosbags and pyarrow each take up to a tenth of a second to import.
    open_source = import_module(f"evrt.io.{module}").open_source
    source: Source = open_source(feed if module in _SEQUENTIAL else origin, options)
    return source


def _recognise(feed: Feed) -> str:
    head = feed.head(lambda head: len(head) >= 16, 1 << 10)
    if not head:
        raise InputError("It is empty.")
    if head.startswith(b"%") and prophesee.recognises(feed):
        return "prophesee"
    if head.startswith(b"\x89HDF", 512):  # MATLAB puts a block of its own in front.
        return "hdf5"
    return next((module for signature, module in _SIGNATURES.items() if head.startswith(signature)), "text")


def _events_in_folder(folder: Path) -> Path:
    """The recording of an EED or Ev-Airborne sequence."""
    found = [*folder.glob("events.txt")] or sorted(folder.glob("*.es"))
    if len(found) != 1:
        raise InputError(
            "This folder is not one ROS 2 bag or EVIMO2, EED or Ev-Airborne sequence. Name a file in it."
        )
    return found[0]
