"""ROS 1 bags, ROS 2 bags and MCAP files, as topics of serialised messages.

rosbags reads them through their index. A recorder that was killed leaves none: see `salvage`.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from evrt.errors import EvrtError, InputError, require
from evrt.io import salvage
from evrt.io.source import CutShort


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    count: int
    cdr: bool
    """Whether messages are serialised as in ROS 2."""
    messages: Callable[[], Iterator[bytes]]


def topics_of(path: Path) -> list[Topic]:
    """The topics of each file of the bag, in the order of recording."""
    rosbag2 = require("rosbags.rosbag2", "io", "A ROS bag")
    if not path.is_dir():
        return _file_topics(path)
    metadata = path / "metadata.yaml"
    if metadata.is_file() and re.search(rb"compression_format: *\W?zstd", metadata.read_bytes()):
        return _indexed_topics(partial(rosbag2.Reader, path))
    # The files speak for themselves, while the metadata is often incomplete or missing.
    files = [*path.glob("*.mcap"), *path.glob("*.db3")]
    if not files:
        raise InputError("This ROS 2 bag has no .mcap or .db3 file.")
    files.sort(key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(12), file.name))
    return [topic for file in files for topic in _file_topics(file)]


def _file_topics(path: Path) -> list[Topic]:
    from rosbags.rosbag1 import Reader
    from rosbags.rosbag2.storage_mcap import McapReader
    from rosbags.rosbag2.storage_sqlite3 import Sqlite3Reader

    with path.open("rb") as file:
        first = file.read(1)
    reader, scan = {b"#": (Reader, salvage.ros1), b"\x89": (McapReader, salvage.mcap)}.get(
        first, (Sqlite3Reader, salvage.sqlite)
    )
    if not salvage.is_unfinished_database(path):
        try:
            return _indexed_topics(partial(reader, path))
        except CutShort:
            pass
    return _salvaged_topics(partial(scan, path))


def _guarded(items: Iterator[Any]) -> Iterator[Any]:
    """A damaged bag surfaces as any error of rosbags, struct, SQLite or three decompressors."""
    try:
        yield from items
    except (EvrtError, PermissionError):
        raise
    except Exception as error:
        raise CutShort(str(error).rstrip(".") or type(error).__name__) from error


def _indexed_topics(make_reader: Callable[[], Any]) -> list[Topic]:
    def opened(use: Callable[[Any], Any]) -> Iterator[Any]:
        reader = make_reader()
        reader.open()
        with closing(reader):
            yield from use(reader)

    def messages(name: str) -> Iterator[bytes]:
        def use(reader: Any) -> Any:
            return reader.messages([found for found in reader.connections if found.topic == name])

        return (data for _, _, data in _guarded(opened(use)))

    connections = list(_guarded(opened(lambda reader: reader.connections)))
    return [
        Topic(
            name,
            connection.msgtype,
            sum(other.msgcount for other in connections if other.topic == name),
            hasattr(connection.ext, "serialization_format"),
            partial(messages, name),
        )
        for name, connection in {connection.topic: connection for connection in connections}.items()
    ]


def _salvaged_topics(scan: Callable[[], Iterator[salvage.Message]]) -> list[Topic]:
    def messages(name: str) -> Iterator[bytes]:
        return (data for channel, data in _guarded(scan()) if channel.topic == name)

    counts: dict[salvage.Channel, int] = {}
    try:
        for channel, _ in _guarded(scan()):
            counts[channel] = counts.get(channel, 0) + 1
    except CutShort:
        if not counts:
            raise
    return [
        Topic(channel.topic, channel.type, count, channel.cdr, partial(messages, channel.topic))
        for channel, count in counts.items()
    ]
