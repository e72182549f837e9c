import json
import os
import resource
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest

import evrt
from evrt.cli import run
from stand_in import BOX, SENSOR, command, save, stream

EVENTS = stream()


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch, box_method):
    monkeypatch.chdir(tmp_path)
    save("in.npz", EVENTS)


def infer(line):
    return run(["infer", *line.split()])


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def times(path):
    with h5py.File(path) as result:
        return result["events/t"][:].tolist()


def test_the_result_holds_what_the_api_gives(monkeypatch):
    monkeypatch.setattr("evrt.io.outputs._BATCH_BYTES", 150_000)
    monkeypatch.setattr("evrt.io.result._EVENTS_A_CHUNK", 768)
    monkeypatch.setattr("evrt.io.result._ROWS_A_CHUNK", 8)
    assert infer("in.npz -o new/out.h5 --masks --set lookahead=2") == 0
    windows = list(evrt.segment(EVENTS, SENSOR, masks=True))
    with h5py.File("new/out.h5") as result:
        assert dict(result.attrs) == {
            **{"format_version": 1, "width": 65, "height": 49, "window_us": 10_000, "method": "ownership"},
            **{"model_hash": "stand-in", "device": result.attrs["device"], "evrt_version": evrt.__version__},
            **{"complete": True, "dropped_events": 0, "skipped_events": 0},
        }
        for name in "txyp":
            assert np.array_equal(result["events"][name], EVENTS[name])
        rows, objects = result["windows"][:], result["objects"][:]
        assert len(rows) == len(result["masks"]) == len(windows) == 20
        for index, (row, window) in enumerate(zip(rows, windows, strict=True)):
            assert row.tolist() == (
                window.t_start,
                window.t_end,
                row["first_event"],
                row["events"],
                *window.ego,
            )
            part = slice(row["first_event"], row["first_event"] + row["events"])
            for name, values in ("label", window.labels), ("vx", window.vx), ("vy", window.vy):
                assert np.array_equal(result["events"][name][part], values)
            assert objects[objects["window"] == index].tolist() == [(index, *window.objects[0].tolist())]
            assert np.array_equal(result["masks"][index], window.mask)
            assert np.array_equal(result["ownership"][index], window.ownership)


def test_json_lines_and_mot(capsys):
    assert infer("in.npz --jsonl - --mot tracks.txt") == 0
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(line["window"], line["t_start"]) for line in lines] == [
        (index, 1_000_003 + index * 10_000) for index in range(20)
    ]
    assert sum(line["events"] for line in lines) == len(EVENTS)
    assert lines[3]["ego"]["vx"] == 7
    assert [lines[3]["objects"][0][key] for key in ("id", "x", "y", "w", "h", "vx")] == [2, *BOX, 120.5]
    assert Path("tracks.txt").read_text().splitlines()[3] == "4,2,11,21,16,8,0.7500,-1,-1,-1"
    assert files().keys() == {"in.npz", "tracks.txt"}


def test_the_default_output_and_a_time_range():
    assert infer("in.npz --start 1.05 --end 1100ms") == 0
    assert times("in.evrt.h5") == [t for t in EVENTS["t"].tolist() if 1_050_000 <= t < 1_100_000]


def test_one_bad_input_does_not_stop_the_rest(capsys):
    Path("other").mkdir()
    other = stream(300, sensor=(32, 32), seed=1)
    save("other/in.npz", other, (32, 32))
    save("again.npz", EVENTS)
    assert infer("in.npz again.npz absent.raw other/in.npz -o out") == 2
    assert sorted(os.listdir("out")) == ["again.evrt.h5", "in.npz.evrt.h5", "other_in.npz.evrt.h5"]
    assert times("out/again.evrt.h5") == times("out/in.npz.evrt.h5") == EVENTS["t"].tolist()
    assert times("out/other_in.npz.evrt.h5") == other["t"].tolist()
    assert "1 of 4 inputs failed: absent.raw" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("absent.npz -o old.h5", "absent.npz"),
        ("empty.txt -o old.h5", "empty"),
        ("in.npz -o old.h5 --jsonl old.jsonl --start 99", "no events"),
        ("in.npz -o in.npz", "would overwrite the input"),
        ("in.npz --jsonl soft", "would overwrite the input"),
        ("in.npz --mot hard", "would overwrite the input"),
        ("in.npz -o old.h5 --video ./old.h5", "another output"),
        ("in.npz -o old.h5 --mot old.jsonl/a.txt", "old.jsonl/a.txt"),
        ("in.npz hard -o old.h5", "folder"),
        ("in.npz -o -", "Only --jsonl"),
        ("in.npz --sensor 640", "640x480"),
        ("in.npz --window-ms 0", "window"),
        ("in.npz --video-speed nan", "not a number"),
        ("in.npz --set lookahead", "KEY=VALUE"),
        ("in.npz --set masks=1", "masks"),
        ("in.npz --max-delay-ms 50", "--realtime"),
        ("in.npz -", "only input"),
        ("udp://:0", "--sensor"),
        ("udp://:port --sensor 65x49", "udp://:PORT"),
    ],
)
def test_bad_input_names_its_cause_and_changes_no_file(line, cause, capsys):
    for name, text in ("old.h5", "earlier"), ("old.jsonl", "earlier"), ("empty.txt", ""):
        Path(name).write_text(text)
    os.symlink("in.npz", "soft")
    os.link("in.npz", "hard")
    before = files()
    assert infer(line) == 2
    error = capsys.readouterr().err.rpartition("evrt: ")[2]
    assert cause in error
    assert len(error.splitlines()) <= 2
    assert files() == before


@pytest.mark.parametrize("option", ["--mot other.txt", "-o other.npz"])
def test_no_output_replaces_a_recording(option, capsys):
    np.savetxt("other.txt", EVENTS.tolist(), "%d")
    save("other.npz", EVENTS)
    before = files()
    assert infer(f"in.npz {option}") == 2
    assert "would overwrite a recording" in capsys.readouterr().err and files() == before


def test_earlier_outputs_are_replaced_whatever_their_names():
    for _ in range(2):
        assert infer("in.npz -o caf\udce9.h5 --video caf\udce9.mp4 --mot out.txt --jsonl out.jsonl") == 0
    assert len(files()) == 5


def test_a_linked_output_is_written_through():
    Path("real.h5").write_text("earlier")
    os.chmod("real.h5", 0o600)
    os.symlink("real.h5", "link.h5")
    assert infer("in.npz -o link.h5") == 0
    assert Path("link.h5").is_symlink()
    assert len(times("real.h5")) == len(EVENTS)
    assert os.stat("real.h5").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("option", ["-o", "--video", "--jsonl"])
def test_a_full_disk_leaves_the_earlier_output(option):
    Path("out").write_text("earlier")
    before = files()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    with command("infer", "in.npz", option, "out", preexec_fn=limit) as process:
        _, _, error = process.communicate()[1].splitlines()
    assert process.returncode == 3
    assert error.startswith("evrt: out: ") and "Free some space" in error
    assert files() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_a_valid_result(number):
    Path("out.h5").write_text("earlier")
    with command("infer", "in.npz", "-o", "out.h5", "--jsonl", "-", "--set", "sleep_ms=200") as process:
        lines = [process.stdout.readline()]
        process.send_signal(number)
        lines += process.stdout.readlines()
        status = process.wait()
    if number == signal.SIGKILL:
        assert Path("out.h5").read_text() == "earlier"
        return
    assert status == 130
    assert len(lines) < 20
    assert times("out.h5") == EVENTS["t"][: sum(json.loads(line)["events"] for line in lines)].tolist()
    with h5py.File("out.h5") as result:
        assert len(result["windows"]) == len(lines)
        assert not result.attrs["complete"]


@pytest.mark.parametrize("more", [[], ["-o", "out.h5"]])
def test_a_closed_pipe_is_no_error(more):
    with command("infer", "in.npz", "--jsonl", "-", *more) as process:
        process.stdout.close()
        errors = process.stderr.read()
        assert process.wait() == 0
    assert "pipe" not in errors.lower()
    if more:
        assert len(times("out.h5")) == len(EVENTS)
