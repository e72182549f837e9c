import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image

import evrt
from evrt.cli import run
from evrt.profiler import profile, stretched
from stand_in import SENSOR, BoxMethod, save, stream

pytestmark = pytest.mark.usefixtures("box_method")


@pytest.fixture
def _clock(monkeypatch):
    """Time moves only here: 1 ms in the stage and 1 ms outside it, and 30 ms more in the 16th window."""
    now_s = [0.0]

    def spend(ms):
        now_s[0] += ms / 1000

    def label(self, span, label=BoxMethod.label):
        self.device.join({"work": [lambda: spend(31 if self.seen == 15 else 1)]})()
        spend(1)
        return label(self, span)

    for module in "segmenter", "timing", "profiler":
        monkeypatch.setattr(f"evrt.{module}.perf_counter", lambda: now_s[0])
    monkeypatch.setattr(BoxMethod, "label", label)


@pytest.mark.usefixtures("_clock")
@pytest.mark.parametrize("lookahead", [0, 2])
def test_the_figures_on_a_clock_of_our_own(lookahead):
    figures = profile(evrt.Segmenter(SENSOR, device="cpu", lookahead=lookahead), [stream()]).figures()
    assert (figures["windows"], figures["events"], figures["deadline_misses"]) == (20, 20_000, 1)
    assert figures["realtime_factor"] == pytest.approx(200 / 70, rel=0.001)
    assert [figures["latency_ms"][key] for key in ("p50", "max", "mean")] == pytest.approx([2, 32, 3.5])
    assert figures["stages"]["work"]["max"] == pytest.approx(31)
    assert figures["stages"]["other"]["p50"] == pytest.approx(1)
    assert figures["warm_up_ms"] == pytest.approx(20 + 2 * lookahead)


def test_the_command_prints_json_and_writes_a_plot_and_a_trace(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save("in.npz", stream())
    assert (
        run(["profile", "in.npz", "--json", "--window-ms", "5", "--plot", "a.png", "--trace", "a.json"]) == 0
    )
    figures = json.loads(capsys.readouterr().out)
    assert (figures["windows"], figures["sensor"]) == (40, list(SENSOR))
    for spread in figures["latency_ms"], figures["stages"]["rest"]:
        assert 0 < spread["p50"] <= spread["p99"] <= spread["max"]
    assert Image.open("a.png").format == "PNG"
    slices = [
        event for event in json.loads((tmp_path / "a.json").read_text())["traceEvents"] if "dur" in event
    ]
    assert Counter(event["name"] for event in slices) == {"rest": 40, "window": 41}  # The last is the flush.

    assert run(["profile", "in.npz"]) == 0
    assert "whole window" in capsys.readouterr().out
    assert run(["profile", "in.npz", "--trace", "in.npz"]) == 2
    assert run(["profile", "in.npz", "--start", "99"]) == 2


@pytest.mark.parametrize("to", [SENSOR, (200, 100), (20, 30)])
def test_a_stretched_stream_fills_the_sensor_at_the_same_rate_for_each_pixel(to):
    events = np.concatenate(list(stretched(stream(), SENSOR, to)))
    assert (events["x"].max() + 1, events["y"].max() + 1) == to
    assert len(events) / np.prod(to) == pytest.approx(20_000 / np.prod(SENSOR), rel=0.03)
    assert (np.diff(events["t"]) >= 0).all()
