"""Reads a ROS container that has no index from its start, and raises where its whole part ends."""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple


class Channel(NamedTuple):
    topic: str
    type: str
    cdr: bool


Message = tuple[Channel, bytes]

_LARGEST_RECORD_BYTES = 1 << 30


def _take(file: BinaryIO, size: int) -> bytes:
    if size > _LARGEST_RECORD_BYTES or len(data := file.read(size)) < size:
        raise EOFError("it ends inside a record")
    return data


def _number(file: BinaryIO, size: int) -> int:
    return int.from_bytes(_take(file, size), "little")


def _text(file: BinaryIO) -> str:
    return _take(file, _number(file, 4)).decode()


def _has_more(file: BinaryIO) -> bool:
    more = bool(file.read(1))
    file.seek(-more, 1)
    return more


def ros1(path: Path) -> Iterator[Message]:
    from rosbags.rosbag1.reader import Header, RecordType, decompressors

    channels = {}

    def records(file: BinaryIO) -> Iterator[Message]:
        while _has_more(file):
            header = Header.read(file)
            kind, size = header.get_uint8("op"), _number(file, 4)
            if kind == RecordType.CONNECTION:
                fields = Header.read(BytesIO(struct.pack("<I", size) + _take(file, size)))
                channels[header["conn"]] = Channel(
                    header.get_string("topic"), fields.get_string("type"), False
                )
            elif kind == RecordType.MSGDATA:
                yield channels[header["conn"]], _take(file, size)
            elif kind != RecordType.CHUNK:
                _take(file, size)
            # A plain chunk's records simply follow, even in a last one whose size was never written.
            elif (compression := header.get_string("compression")) != "none":
                yield from records(BytesIO(decompressors[compression](_take(file, size))))

    with path.open("rb") as file:
        file.readline()
        yield from records(file)
    raise EOFError("it was never closed")


def mcap(path: Path) -> Iterator[Message]:
    from rosbags.rosbag2.storage_mcap import DECOMPRESSORS

    schema, channel, message, chunk, data_end = 3, 4, 5, 6, 15
    types, channels = {}, {}

    def records(file: BinaryIO, inside_chunk: bool) -> Iterator[Message]:
        while not inside_chunk or _has_more(file):
            kind, size = _number(file, 1), _number(file, 8)
            if kind == data_end:
                return
            if kind == chunk:
                _, _, unpacked_size, _ = struct.unpack("<QQQI", _take(file, 28))
                compression, size = _text(file), _number(file, 8)
                if compression:  # As in a ROS 1 bag, the records of a plain chunk simply follow.
                    yield from records(
                        BytesIO(DECOMPRESSORS[compression](_take(file, size), unpacked_size)), True
                    )
                continue
            record = BytesIO(_take(file, size))
            if kind == schema:
                number = _number(record, 2)
                types[number] = _text(record)
            elif kind == channel:
                number, type = _number(record, 2), types.get(_number(record, 2), "")
                channels[number] = Channel(_text(record), type, _text(record) == "cdr")
            elif kind == message:
                yield channels[_number(record, 2)], record.read()[20:]

    with path.open("rb") as file:
        file.seek(8)
        yield from records(file, False)


def is_unfinished_database(path: Path) -> bool:
    """Whether a file is SQLite and has a state that rosbags would read without a word, but wrongly."""
    return _has_log(path) or _ends_inside_a_page(path)


def _ends_inside_a_page(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(18)
    return head.startswith(b"SQLite") and path.stat().st_size % max(512, int.from_bytes(head[16:], "big")) > 0


def _has_log(path: Path) -> bool:
    """Whether an SQLite file has writes that were never merged into it."""
    log = Path(f"{path}-wal")
    return log.is_file() and log.stat().st_size > 0


def sqlite(path: Path) -> Iterator[Message]:
    # Without locks and in exclusive mode, SQLite reads the log but creates no file beside it.
    mode = "mode=ro&vfs=unix-none" if _has_log(path) else "immutable=1"
    with closing(
        sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True, check_same_thread=False)
    ) as database:
        database.execute("PRAGMA locking_mode=EXCLUSIVE")
        database.execute("PRAGMA writable_schema=ON")  # Lets a file be shorter than its header says.
        topics = database.execute("SELECT id, name, type FROM topics")
        channels = {number: Channel(name, type, True) for number, name, type in topics}
        # SQLite fills a cut page with zeros, so a message is whole only once the next has been read.
        previous: list[Message] = []
        for number, data in database.execute("SELECT topic_id, data FROM messages ORDER BY id"):
            yield from previous
            previous = [(channels[number], data)]
        if _ends_inside_a_page(path):
            raise EOFError("it ends inside a page")
        yield from previous
