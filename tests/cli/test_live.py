"""Live input, on sockets and stand-ins of the tests' own. No test looks for a real camera."""

import json
import signal
import socket
import subprocess
import sys
import threading
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

import evrt
from evrt.cli import run
from evrt.errors import EvrtWarning
from evrt.inference import Pace, infer
from evrt.io.live import open_input, replay
from evrt.io.live.backlog import Backlog
from evrt.io.outputs import Outputs
from stand_in import SENSOR, command, save, stream

EVENTS = stream()


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch, box_method):
    monkeypatch.chdir(tmp_path)


def check_result(events=EVENTS):
    labels = np.concatenate([window.labels for window in evrt.segment(events, SENSOR)])
    with h5py.File("out.h5") as result:
        for name in "txyp":
            assert np.array_equal(result["events"][name], events[name])
        assert np.array_equal(result["events/label"], labels)
        return dict(result.attrs)


def send(events, port, first=b""):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(first, ("127.0.0.1", port))
        for piece in replay.paced([events]):
            sender.sendto(piece.tobytes(), ("127.0.0.1", port))


def test_udp_gives_the_labels_of_the_file():
    line = "infer udp://:0 --sensor 65x49 -o out.h5 --idle-timeout 1 --max-delay-ms 30000"
    with command(*line.split()) as process:
        address = process.stderr.readline().split()[2]
        assert address.startswith("udp://127.0.0.1:")
        send(EVENTS[:6000], int(address.split(":")[2]), first=b"not an event")
        errors = process.stderr.read()
        assert process.wait() == 0
    assert "Ignored 1 datagram" in errors
    assert check_result(EVENTS[:6000])["complete"]


def test_a_silent_stream_can_be_interrupted_and_spares_an_earlier_result(tmp_path):
    (tmp_path / "out.h5").write_text("earlier")
    with command("infer", "udp://:0", "--sensor", "65x49", "-o", "out.h5") as process:
        process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 130
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_port_in_use_is_reported(capsys):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        assert run(["infer", f"udp://{taken.getsockname()[1]}", "--sensor", "65x49"]) == 2
    assert "Cannot listen" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["records", "text"])
def test_standard_input_is_segmented_as_it_comes(encoding):
    text = "".join(f"{t} {x} {y} {p}\n" for t, x, y, p in EVENTS.tolist())
    data = EVENTS.tobytes() if encoding == "records" else text.encode()
    line = "infer - --sensor 65x49 -o out.h5 --jsonl -"
    with command(*line.split(), stdin=subprocess.PIPE, text=False) as process:
        process.stdin.write(data[:100_001])
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["window"] == 0
        process.communicate(data[100_001:])
        assert process.returncode == 0
    check_result()


def test_a_bad_line_in_a_pipe_leaves_the_windows_before_it():
    text = "".join(f"{t} {x} {y} {p}\n" for t, x, y, p in EVENTS.tolist())
    with command(
        "infer", "-", "--sensor", "65x49", "-o", "out.h5", "--jsonl", "-", stdin=subprocess.PIPE
    ) as process:
        process.stdin.write(text[:100_000].rpartition("\n")[0] + "\n")
        process.stdin.flush()
        process.stdout.readline()
        process.communicate("1 oops 2 1\n")
        assert process.returncode == 2
    with h5py.File("out.h5") as result:
        assert len(result["windows"]) and not result.attrs["complete"]


def test_a_waiting_pipe_can_be_interrupted():
    with command("infer", "-", "--sensor", "65x49", stdin=subprocess.PIPE, text=False) as process:
        process.stdin.write(EVENTS[:3000].tobytes())
        process.stdin.flush()
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130


class FakeCamera:
    """Follows neuromorphic-drivers 0.18: packets with `on` for the polarity, and None after a time-out."""

    def __init__(self):
        self.closed = False

    def properties(self):
        return SimpleNamespace(width=SENSOR[0], height=SENSOR[1])

    def serial(self):
        return "007"

    def clear_backlog(self, until):
        pass

    def __iter__(self):
        yield None, None
        for index, piece in enumerate(np.array_split(EVENTS, 50)):
            events = piece.astype([("t", "<u8"), ("x", "<u2"), ("y", "<u2"), ("on", "?")])
            overflows = np.array([0]) if index == 7 else None
            yield None, SimpleNamespace(polarity_events=events, polarity_events_overflow_indices=overflows)
        raise RuntimeError("device disconnected")

    def close(self):
        self.closed = True


def test_a_camera_that_is_unplugged_leaves_its_result(monkeypatch, capsys):
    camera, serials = FakeCamera(), []
    drivers = SimpleNamespace(open=lambda serial, iterator_timeout: serials.append(serial) or camera)
    monkeypatch.setitem(sys.modules, "neuromorphic_drivers", drivers)
    assert run(["infer", "camera:007", "-o", "out.h5", "--max-delay-ms", "30000"]) == 3
    errors = capsys.readouterr().err
    assert "device disconnected" in errors
    assert "driver lost events" in errors
    assert (serials, camera.closed) == (["007"], True)
    assert not check_result()["complete"]


def test_a_camera_without_the_extra_names_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "neuromorphic_drivers", None)
    assert run(["infer", "camera"]) == 3
    assert "[io]" in capsys.readouterr().err


def test_a_replay_that_falls_behind_skips_only_when_asked():
    save("in.npz", EVENTS)
    line = ["infer", "in.npz", "-o", "out.h5", "--realtime", "--set", "sleep_ms=30"]
    assert run(line) == 0
    assert check_result()["skipped_events"] == 0
    with pytest.warns(EvrtWarning, match="Falling behind"):
        segmenter = evrt.Segmenter(SENSOR, sleep_ms=30)
        summary = infer(open_input("in.npz"), segmenter, Outputs(), Pace(realtime=True, max_delay_s=0.025))
    assert summary.skipped_events > 0
    assert summary.events + summary.skipped_events == len(EVENTS)


@pytest.mark.parametrize("limit", ["delay", "memory"])
def test_a_backlog_is_bounded_and_goes_on_with_the_newest(limit, monkeypatch):
    now_s, sent, pieces = [0.0], threading.Event(), np.split(EVENTS, 100)
    monkeypatch.setattr("evrt.io.live.backlog.monotonic", lambda: now_s[0])
    if limit == "memory":
        monkeypatch.setattr("evrt.io.live.backlog._LIVE_BYTES", pieces[0].nbytes * 10)

    def source():
        for piece in pieces:
            now_s[0] += 0.1 * (limit == "delay")
            yield piece
        sent.set()

    with Backlog(source(), max_delay_s=1.05) as backlog, pytest.warns(EvrtWarning):
        sent.wait()
        kept = np.concatenate(list(backlog))
    assert len(kept) <= 11 * len(pieces[0])
    assert np.array_equal(kept, EVENTS[backlog.skipped_events :])


def test_a_replay_keeps_the_pace_but_shortens_gaps(monkeypatch):
    now_s = [0.0]
    clock = SimpleNamespace(monotonic=lambda: now_s[0], sleep=lambda s: now_s.append(now_s.pop() + s))
    monkeypatch.setattr(replay, "time", clock)
    later = stream(start_us=86_400_000_000)
    handed = [(now_s[0], piece) for piece in replay.paced([EVENTS, later])]
    assert np.array_equal(np.concatenate([piece for _, piece in handed]), np.concatenate([EVENTS, later]))
    assert handed[50][0] == pytest.approx((handed[50][1]["t"][-1] - EVENTS["t"][0]) / 1e6)
    assert now_s[0] == pytest.approx(0.2 + 1 + 0.2, abs=0.002)
