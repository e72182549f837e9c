"""What a format's module hands to `Recording`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from evrt.errors import InputError
from evrt.events import EVENT_DTYPE, Sensor

BLOCK_EVENTS = 1 << 16
"""Events read at a time: enough to hide Python's overhead, and few enough to stay in the cache."""

RESULT_FORMAT = "HDF5 (evrt result)"

LABELLED_DTYPE = np.dtype([*EVENT_DTYPE.descr, ("label", "<i4")])

Blocks = Iterator[tuple[np.ndarray, float | None]]
"""Events as the file has them, in arrays that the receiver may keep, each with the share of the file read."""

Columns = Iterator[tuple[Mapping[str, np.ndarray], float | None]]
"""The same as unconverted runs of some of t, x, y, p and label."""


_Item = TypeVar("_Item")


class CutShort(Exception):
    """Raised by a reader after the last whole event of a cut or damaged file."""


@dataclass(frozen=True)
class Options:
    """What the user said about a file."""

    sensor: Sensor | None = None
    time_unit: str | None = None
    topic: str | None = None
    columns: str | None = None


@dataclass
class Source:
    format: str
    blocks: Callable[[], Blocks]
    sensor: Sensor | None = None
    """Where the file states it. `Recording` fills it in before it reads any block."""
    time_unit: str = "us"
    time_unit_note: str = "stated by the file"
    topic: str | None = None
    topics: Sequence[str] = ()
    labelled_blocks: Callable[[], Blocks] | None = None
    """The same in LABELLED_DTYPE, where the file holds labels."""
    places: Callable[[], Columns | Blocks] | None = None
    """The way to read x and y when the size has to be inferred, if not `blocks`."""
    columns: str | None = None
    """The order taken for columns that have no names."""


def batches(packets: Iterator[_Item], size_of: Callable[[_Item], int], enough: int) -> Iterator[list[_Item]]:
    """Packets are often a few hundred events, too few to be worth a call each. A cut loses none of them."""
    batch: list[_Item] = []
    size = 0
    try:
        for packet in packets:
            batch.append(packet)
            if (size := size + size_of(packet)) >= enough:
                yield batch
                batch, size = [], 0
    except CutShort:
        yield from [batch] * bool(batch)
        raise
    yield from [batch] * bool(batch)


def choose_topic(topics: Sequence[str], wanted: str | None) -> str:
    """The stream that the user named, in full or by one part of its path; else the only one."""
    if wanted is None:
        matches = list(topics)
    else:
        name = wanted.strip("/")
        matches = [topic for topic in topics if topic.strip("/") == name]
        matches = matches or [topic for topic in topics if f"/{name}/" in f"/{topic}/"]
    if len(matches) == 1:
        return matches[0]
    cause = "It holds several event streams" if matches else f"It has no event stream {wanted!r}"
    raise InputError(f"{cause}. Choose one with --topic: {', '.join(matches or topics)}")
