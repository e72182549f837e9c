"""The command in a process of its own, with the shipped model and a real recording."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import h5py
import numpy as np
import pytest

import evrt
from evrt.io.live.replay import paced


@pytest.fixture(scope="module")
def recording(recordings):
    return recordings / "labelled/domel_04.npz"


@pytest.fixture(scope="module")
def windows(recording):
    return list(evrt.segment(recording, device="cpu", threads=1))


@contextmanager
def infer(*arguments):
    line = [sys.executable, "-m", "evrt", "infer", "--device", "cpu", "--threads", "1", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def check_result(path, windows):
    with h5py.File(path) as result:
        assert len(result["windows"]) == len(windows)
        assert np.array_equal(result["events/t"], np.concatenate([window.events["t"] for window in windows]))
        assert np.array_equal(result["events/label"], np.concatenate([window.labels for window in windows]))


def test_udp_at_the_recordings_pace_gives_the_labels_of_the_file(windows, tmp_path):
    assert any(window.labels.any() for window in windows)
    patience = "--idle-timeout", 2, "--max-delay-ms", 60_000  # For a machine that is busy.
    with infer("udp://:0", "--sensor", "346x260", "-o", tmp_path / "out.h5", *patience) as process:
        port = int(process.stderr.readline().split()[2].split(":")[2])
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for events in paced(window.events for window in windows):
                for first in range(0, len(events), 1000):
                    sender.sendto(events[first : first + 1000].tobytes(), ("127.0.0.1", port))
        errors = process.stderr.read()
        assert process.wait() == 0 and "warning" not in errors, errors
    check_result(tmp_path / "out.h5", windows)


def test_ctrl_c_keeps_the_finished_windows(recording, windows, tmp_path):
    with infer(recording, "--realtime", "-o", tmp_path / "out.h5", "--jsonl", "-") as process:
        lines = [process.stdout.readline() for _ in range(10)]
        process.send_signal(signal.SIGINT)
        lines += process.stdout.readlines()
        assert process.wait() == 130
    assert json.loads(lines[-1])["window"] == len(lines) - 1 < len(windows) - 1
    check_result(tmp_path / "out.h5", windows[: len(lines)])
