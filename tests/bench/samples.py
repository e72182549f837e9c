"""One real recording, repeated to any length and written in every format."""

import re
from functools import cache
from pathlib import Path

import faery
import h5py
import hdf5plugin
import numpy as np
import pyarrow as pa
import pyarrow.csv
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import evrt

PACKET = "event_camera_msgs/msg/EventPacket"
PACKET_FIELDS = (
    "std_msgs/Header header\nuint32 height\nuint32 width\nuint64 seq\nuint64 time_base\n"
    "string encoding\nbool is_bigendian\nuint8[] events"
)


@cache
def typestore(is_ros1):
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg(PACKET_FIELDS, PACKET))
    return store


class Sample:
    """Each method but the first writes a format. The EVT 3 words stay as the camera sent them."""

    def __init__(self, evt3_path: Path, repeats: int, folder: Path):
        data = evt3_path.read_bytes()
        self.header = re.match(rb"(% [ -~]*\n)*", data)[0]
        words = np.frombuffer(data, "<u2", (len(data) - len(self.header)) // 2, len(self.header))
        is_high = words >> 12 == 8
        steps = np.arange(repeats, dtype="<u2")[:, np.newaxis] * (np.ptp(words[is_high]) + np.uint16(1))
        self.words = np.where(is_high, 0x8000 | (words + steps) & 4095, words).astype("<u2").ravel()
        self.evt3(path := folder / "source.raw")
        recording = evrt.read(path)
        self.sensor, self.events = recording.sensor, np.concatenate(list(recording))
        self.columns = {name: np.ascontiguousarray(self.events[name]) for name in "txyp"}

    def evt3(self, path):
        path.write_bytes(self.header + self.words.tobytes())

    def _faery(self, path, **options):
        packets = np.array_split(self.events.view(faery.EVENTS_DTYPE), len(self.events) // 10_000)
        faery.file_encoder.events_to_file(packets, path, self.sensor, zero_t0=False, **options)

    def evt2(self, path):
        self._faery(path, file_type="evt", version="evt2")

    def evt21(self, path):
        t, x, y, p = (column.astype("<u8") for column in self.columns.values())
        words = (p << 28 | (t & 63) << 22 | x // 32 * 32 << 11 | y) << 32 | 1 << x % 32
        ticks = np.flatnonzero(np.diff(t >> 6, prepend=np.uint64(1 << 60)))
        header = b"%% format EVT21;endianness=little;width=%d;height=%d\n%% end\n" % self.sensor
        path.write_bytes(header + np.insert(words, ticks, (8 << 28 | t[ticks] >> 6) << 32).tobytes())

    def dat(self, path):
        self._faery(path, file_type="dat")

    def aedat4(self, path):
        self._faery(path, file_type="aedat")

    def es(self, path):
        self._faery(path, file_type="es")

    def aedat2(self, path):
        t, x, y, p = (column.astype(np.uint32) for column in self.columns.values())
        words = np.column_stack([y // 2 << 22 | x // 2 << 12 | p << 11, t]).astype(">u4")
        path.write_bytes(b"#!AER-DAT2.0\r\n# AEChip: Davis640\r\n" + words.tobytes())

    def dsec(self, path):
        packing = hdf5plugin.Blosc(cname="zstd", clevel=1, shuffle=hdf5plugin.Blosc.SHUFFLE)
        with h5py.File(path, "w") as file:
            file["t_offset"] = 0
            for name, column in (self.columns | {"t": self.columns["t"].astype(np.uint32)}).items():
                file.create_dataset(f"events/{name}", data=column, chunks=(40_000,), **packing)

    def mvsec(self, path):
        t, x, y, p = self.columns.values()
        with h5py.File(path, "w") as file:
            file["davis/left/events"] = np.column_stack([x, y, t / 1e6, p * 2.0 - 1])

    def npy(self, path):
        with path.open("wb") as file:
            np.save(file, np.column_stack([*self.columns.values()]))

    def npz(self, path):
        with path.open("wb") as file:
            np.savez(file, **self.columns)

    def csv(self, path):
        pyarrow.csv.write_csv(pa.table(self.columns), path)

    def text(self, path):
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ")
        pyarrow.csv.write_csv(pa.table(self.columns | {"t": self.columns["t"] / 1e6}), path, options)

    def _bag(self, writer, is_ros1):
        store = typestore(is_ros1)
        stamp = store.types["builtin_interfaces/msg/Time"](1, 2)
        header = store.types["std_msgs/msg/Header"](*[0] * is_ros1, stamp, "camera")
        serialise = store.serialize_ros1 if is_ros1 else store.serialize_cdr
        with writer:
            connection = writer.add_connection("/events", PACKET, typestore=store)
            for index, words in enumerate(np.array_split(self.words, len(self.words) // 8192)):
                fields = *self.sensor[::-1], index, 0, "evt3", False, words.view(np.uint8)
                writer.write(connection, index + 1, serialise(store.types[PACKET](header, *fields), PACKET))

    def ros1(self, path):
        self._bag(rosbag1.Writer(path), True)

    def ros2(self, path):
        self._bag(rosbag2.Writer(path, version=8), False)

    def mcap(self, path):
        self._bag(rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP), False)
