"""Times `evrt.read` beside each format's usual library, and measures its peak memory. Linux only.

Usage: python tests/bench/formats.py RECORDING.raw FOLDER [FORMAT...]

The recording is EVT 3. FOLDER keeps the files made from it, about 2 GB, for the next run.
"""

import subprocess
import sys
import time
from functools import cache, partial
from pathlib import Path

import faery
import h5py
import numpy as np
from rosbags import rosbag1, rosbag2
from samples import Sample, typestore

import evrt
from evrt.io.words import Decoder

SHORT, LONG = 5, 50
"""Repeats of the recording."""
ROUNDS = 3
PEAK = """import sys, evrt
sum(map(len, evrt.read(sys.argv[1])))
print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"""


def with_evrt(path):
    return sum(map(len, evrt.read(path)))


def with_faery(file_type, path):
    return sum(map(len, faery.events_stream_from_file(path, file_type=file_type)))


def dsec_columns(path):
    with h5py.File(path) as file:
        return [file[f"events/{name}"][:] for name in "txyp"]


def mvsec_columns(path):
    with h5py.File(path) as file:
        x, y, t, p = file["davis/left/events"][:].T
        return t, x, y, p


def npz_columns(path):
    with np.load(path) as file:
        return [file[name] for name in "txyp"]


def with_arrays(library, load):
    """The library alone, which gives no events yet; then with the least that NumPy needs to make them."""

    def converted(path):
        t, x, y, p = load(path)
        events = np.empty(len(t), evrt.EVENT_DTYPE)
        events["t"] = np.rint(t * 1e6) if t.dtype.kind == "f" else t
        events["x"], events["y"], events["p"] = x, y, p > 0
        return len(events)

    return library, lambda path: len(load(path)[0]), converted


def with_rosbags(path):
    """rosbags has no decoder for the packets, so it borrows evrt's."""
    decoder, count = Decoder("evt3"), 0
    is_ros1 = path.is_file()
    deserialise = typestore(is_ros1).deserialize_ros1 if is_ros1 else typestore(is_ros1).deserialize_cdr
    with (rosbag1 if is_ros1 else rosbag2).Reader(path) as reader:
        for connection, _, data in reader.messages():
            count += sum(map(len, decoder.decode(deserialise(data, connection.msgtype).events.data)))
    return count


BASELINES = {
    "evt3": ("faery", partial(with_faery, "evt")),
    "evt2": ("faery", partial(with_faery, "evt")),
    "evt21": ("none",),
    "dat": ("faery", partial(with_faery, "dat")),
    "aedat2": ("none",),
    "aedat4": ("faery", partial(with_faery, "aedat")),
    "es": ("faery", partial(with_faery, "es")),
    "dsec": with_arrays("h5py", dsec_columns),
    "mvsec": with_arrays("h5py", mvsec_columns),
    "npy": with_arrays("np.load", lambda path: np.load(path).T),
    "npz": with_arrays("np.load", npz_columns),
    "csv": ("np.loadtxt", lambda path: len(np.loadtxt(path, np.int64, delimiter=",", skiprows=1))),
    "text": ("np.loadtxt", lambda path: len(np.loadtxt(path))),
    "ros1": ("rosbags", with_rosbags),
    "ros2": ("rosbags", with_rosbags),
    "mcap": ("rosbags", with_rosbags),
}


def best_rates(readers, path):
    """Million events a second of CPU time, the best of rounds in which the readers take turns."""
    rates, counts = [0.0] * len(readers), set()
    for _ in range(ROUNDS):
        for index, reader in enumerate(readers):
            start = time.process_time()
            counts.add(count := reader(path))
            rates[index] = max(rates[index], count / (time.process_time() - start) / 1e6)
    assert len(counts) == 1, f"the readers disagree on {path}: {counts}"
    return rates


def peak_mib(path):
    return int(subprocess.check_output([sys.executable, "-c", PEAK, path])) / 1024


def main(recording, folder, *formats):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    sample = cache(lambda repeats: Sample(Path(recording), repeats, folder))
    print("| format | evrt, M events/s | library | time, of the library's | peak MiB | ×10 |")
    for name in formats or BASELINES:
        short, long = folder / f"short_{name}", folder / f"long_{name}"
        for path, repeats in (short, SHORT), (long, LONG):
            if not path.exists():
                getattr(sample(repeats), name)(path)
        library, *baselines = BASELINES[name]
        ours, *theirs = best_rates([with_evrt, *baselines], long)
        beside = " / ".join(f"{rate / ours:.2f}" for rate in theirs)
        before, after = peak_mib(short), peak_mib(long)
        print(f"| {name} | {ours:.0f} | {library} | {beside} | {before:.0f} | {after / before - 1:+.1%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
