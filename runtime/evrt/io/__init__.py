"""Readers and writers, a module a format."""

import os
from importlib import import_module
from pathlib import Path

from evrt.errors import InputError
from evrt.events import Sensor, check_sensor, check_time_unit
from evrt.io.recording import Recording, blame
from evrt.io.source import Options, Source

_SIGNATURES = {
    b"#!AER-DAT4": "aedat4",
    b"#!AER-DAT": "aedat2",
    b"Event Stream": "event_stream",
    b"\x89HDF\r\n\x1a\n": "hdf5",
    b"\x93NUMPY": "arrays",
    b"PK\x03\x04": "arrays",
    b"#ROSBAG V": "ros",
    b"\x89MCAP": "ros",
    b"SQLite format 3\0": "ros",
}
_FOLDER_CONTENTS = {"metadata.yaml": "ros", "dataset_events_t.npy": "arrays"}


def read(
    path: str | os.PathLike[str],
    *,
    sensor: Sensor | None = None,
    time_unit: str | None = None,
    start_us: int | None = None,
    end_us: int | None = None,
    topic: str | None = None,
    columns: str | None = None,
) -> Recording:
    """Open a recording. Its content decides the format, not its suffix.

    `sensor` and `time_unit` ("s", "ms", "us" or "ns") apply where the file states none. The events are those of
    [start_us, end_us) on the recording's own clock. `topic` chooses among several cameras, and `columns`
    (such as "x,y,p,t") orders a table's unnamed columns.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"evrt.read takes a path, not {type(path).__name__}.")
    sensor = None if sensor is None else check_sensor(sensor)
    time_unit = None if time_unit is None else check_time_unit(time_unit)
    if start_us is not None and end_us is not None and end_us <= start_us:
        raise InputError(f"The end ({end_us} µs) must come after the start ({start_us} µs).")
    path = Path(path).expanduser()
    with blame(path):
        source = _open_source(path, Options(time_unit, topic, columns))
        if topic is not None and not source.topics:
            raise InputError("It holds a single event stream: leave out --topic.")
        recording = Recording(path, source, sensor, start_us, end_us)
    if time_unit not in (None, source.time_unit):
        recording.warn(f"It states times in {source.time_unit}, so {time_unit} is not used.")
    return recording


def _open_source(path: Path, options: Options) -> Source:
    if path.is_dir():
        module = next((module for name, module in _FOLDER_CONTENTS.items() if (path / name).is_file()), None)
        if module is None:
            return _open_source(_events_in_folder(path), options)
    else:
        module = _recognise(path)
    # On demand, since h5py, faery, rosbags and pyarrow each take a tenth of a second or more to import.
    source: Source = import_module(f"evrt.io.{module}").open_source(path, options)
    return source


def _recognise(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise InputError("It is a pipe or a device, which cannot be read twice. Save it to a file first.")
    with path.open("rb") as file:
        head = file.read(1 << 14)
    if not head:
        raise InputError("The file is empty.")
    for signature, module in _SIGNATURES.items():
        if head.startswith(signature):
            return module
    if head.startswith(b"%") and import_module("evrt.io.prophesee").recognises(head):
        return "prophesee"
    return "text"


def _events_in_folder(folder: Path) -> Path:
    """The recording of an EED or Ev-Airborne sequence, or of a ROS 2 bag that was never closed."""
    for pattern in "events.txt", "*.es", "*.mcap", "*.db3":
        found = sorted(folder.glob(pattern))
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"This folder holds several recordings. Name one, such as {found[0]}")
    raise InputError(
        "This folder is no ROS 2 bag, nor an EVIMO2, EED or Ev-Airborne sequence. Name a file in it."
    )
