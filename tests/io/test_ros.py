"""Bags written and serialised by rosbags."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import evrt
from event_samples import assert_same, joined, random_events, read_all
from evrt.errors import EvrtWarning
from reference import words

pytest.importorskip("rosbags")
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

pytestmark = pytest.mark.filterwarnings("error")

EVENTS = random_events(600, start_us=1_605_537_493_718_345)
PARTS = np.split(EVENTS, [1, 1, 3, 100, 200, 300, 400, 500])
ARRAY, PACKET = "dvs_msgs/msg/EventArray", "event_camera_msgs/msg/EventPacket"
DEFINITIONS = {
    "dvs_msgs/msg/Event": "uint16 x\nuint16 y\ntime ts\nbool polarity",
    ARRAY: "std_msgs/Header header\nuint32 height\nuint32 width\nEvent[] events",
    PACKET: "std_msgs/Header header\nuint32 height\nuint32 width\nuint64 seq\nuint64 time_base\n"
    "string encoding\nbool is_bigendian\nuint8[] events",
}
STORES = {True: get_typestore(Stores.ROS1_NOETIC), False: get_typestore(Stores.ROS2_HUMBLE)}
for store in STORES.values():
    for name, definition in DEFINITIONS.items():
        store.register(get_types_from_msg(definition, name))


def serialise(is_ros1, events, encoding, frame):
    store = STORES[is_ros1]
    time = store.types["builtin_interfaces/msg/Time"]
    header = store.types["std_msgs/msg/Header"](*[0] * is_ros1, time(1, 2), frame)
    if encoding is None:
        event = store.types["dvs_msgs/msg/Event"]
        items = [event(x, y, time(t // 10**6, t % 10**6 * 1000), bool(p)) for t, x, y, p in events.tolist()]
        message = store.types[ARRAY](header, 260, 346, items)
    else:
        base_us = int(events["t"][0]) - 17 if len(events) else 0
        relative = events.copy()
        relative["t"] -= base_us
        payload = np.frombuffer(getattr(words, encoding, words.mono)(relative), np.uint8)
        message = store.types[PACKET](header, 260, 346, 0, base_us * 1000, encoding, False, payload)
    return (store.serialize_ros1 if is_ros1 else store.serialize_cdr)(message, message.__msgtype__)


def write_bag(path, storage, topics, compression=None):
    """`topics` maps each name to its parts and their encoding."""
    is_ros1 = storage == "ros1"
    if is_ros1:
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 1000
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        for topic, (parts, encoding) in topics.items():
            connection = writer.add_connection(
                topic, PACKET if encoding else ARRAY, typestore=STORES[is_ros1]
            )
            for index, part in enumerate(parts):  # Frame names of every length try each alignment.
                writer.write(connection, index + 1, serialise(is_ros1, part, encoding, "f" * index))
    return path


@pytest.mark.parametrize("encoding", [None, "mono", "libcaer", "libcaer_cmp"])
@pytest.mark.parametrize("storage", ["ros1", "SQLITE3", "MCAP"])
def test_messages(tmp_path, storage, encoding):
    recording = evrt.read(write_bag(tmp_path / "bag", storage, {"/dvs/events": (PARTS, encoding)}))
    assert (recording.sensor, recording.topic) == ((346, 260), "/dvs/events")
    assert_same(joined(recording), EVENTS)


@pytest.mark.parametrize(
    ("storage", "compression"), [("SQLITE3", "FILE"), ("SQLITE3", "MESSAGE"), ("MCAP", "STORAGE")]
)
def test_compressed_bags(tmp_path, storage, compression):
    assert_same(read_all(write_bag(tmp_path / "bag", storage, {"/e": (PARTS, None)}, compression)), EVENTS)


def test_a_choice_of_topic(tmp_path):
    topics = {
        "/left/events": (PARTS, None),
        "/right/events": (PARTS[:1], "mono"),
        "/sync": (PARTS, "trigger"),
    }
    path = write_bag(tmp_path / "bag", "ros1", topics)
    with pytest.raises(evrt.InputError, match=r"--topic: /left/events, /right/events$"):
        evrt.read(path)
    assert_same(read_all(path, topic="right"), PARTS[0])
    assert_same(read_all(path, topic="left/events"), EVENTS)


def test_an_unknown_encoding_is_named(tmp_path):
    with pytest.raises(evrt.InputError, match="'evt9'"):
        read_all(write_bag(tmp_path / "bag", "ros1", {"/e": (PARTS, "evt9")}))


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_a_ros1_bag_without_its_index(tmp_path, compression):
    path = write_bag(tmp_path / "bag", "ros1", {"/e": (PARTS, None)}, compression)
    path.write_bytes(path.read_bytes()[:-1500])
    with pytest.warns(EvrtWarning, match="cut short"):
        found = read_all(path)
    assert len(found) >= 400
    assert_same(found, EVENTS[: len(found)])


def test_a_split_bag_without_metadata(tmp_path):
    (tmp_path / "flight").mkdir()
    for number, parts in (2, PARTS[:5]), (10, PARTS[5:]):
        bag = write_bag(tmp_path / f"part{number}", "MCAP", {"/e": (parts, None)})
        shutil.copy(next(bag.glob("*.mcap")), tmp_path / "flight" / f"flight_{number}.mcap")
    assert_same(read_all(tmp_path / "flight"), EVENTS)


def test_messages_still_in_the_write_ahead_log(tmp_path):
    bag = write_bag(tmp_path / "bag", "SQLITE3", {"/e": (PARTS[:-1], None)})
    with closing(sqlite3.connect(bag / "bag.db3", isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        last = serialise(False, PARTS[-1], None, "")
        database.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, 99, ?)", [last])
        killed = shutil.copytree(bag, tmp_path / "killed", ignore=shutil.ignore_patterns("*-shm", "*.yaml"))
    before = {file: file.read_bytes() for file in killed.iterdir()}
    assert_same(read_all(killed), EVENTS)
    assert {file: file.read_bytes() for file in killed.iterdir()} == before
