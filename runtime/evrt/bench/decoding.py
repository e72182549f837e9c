"""Reading EVT3 and DAT files, beside faery."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import faery
import numpy as np

from evrt.bench.race import OURS, Row, insist, median_ms
from evrt.events import Sensor
from evrt.io import read

_READERS = {OURS: read, "faery": faery.events_stream_from_file}
_FORMATS = {"EVT3": ("scene.raw", "evt3"), "DAT": ("scene.dat", "dat2")}


def _same(arrays: Iterable[np.ndarray], events: np.ndarray) -> bool:
    found = np.concatenate(list(arrays))
    return all(np.array_equal(found[name], events[name]) for name in "txyp")


def _drain(name: str, path: Path) -> int:
    return sum(map(len, _READERS[name](path)))


def decoding_rows(events: np.ndarray, sensor: Sensor) -> Iterator[Row]:
    """Each reader opens a file that faery wrote of these events, and goes through all its arrays."""
    stream = faery.events_stream_from_array(events.astype(faery.EVENTS_DTYPE), sensor)
    for title, (file_name, version) in _FORMATS.items():
        job, times = f"read {title}", {}
        with TemporaryDirectory() as folder:
            path = Path(folder, file_name)
            stream.to_file(path, version=version, zero_t0=False)
            for name, reader in _READERS.items():
                insist(_same(reader(path), events), name, job)
                times[name] = median_ms(partial(_drain, name, path))
        ms = times.pop(OURS)
        yield Row(job, f"{len(events):,} events", ms, times, {"million_events_s": len(events) / ms / 1000})
