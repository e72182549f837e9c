"""A method whose answers are easy to foresee, and streams to feed it."""

import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np

import evrt
from evrt.results import OBJECT_DTYPE, Motion, Window

SENSOR = (65, 49)
BOX = (10, 20, 16, 8)


class BoxMethod:
    """Labels the events in BOX. The id changes every third window, so that results depend on state."""

    model_hash = "stand-in"

    def __init__(self, name, device, sensor, model, window_us, masks, lookahead=0, sleep_ms=0):
        self.device, self.sensor, self.masks = device, sensor, masks
        self.window_us = window_us or 10_000
        self.lookahead, self.sleep_s = int(lookahead), float(sleep_ms) / 1000
        self.step = device.join({"rest": [lambda: self.sleep_s and time.sleep(self.sleep_s)]})
        self.reset()

    def reset(self):
        self.held, self.seen = [], 0

    def process(self, span):
        self.step()
        self.held.append(self.label(span))
        self.seen += 1
        return [self.held.pop(0)] if len(self.held) > self.lookahead else []

    def flush(self):
        held, self.held = self.held, []
        return held

    def label(self, span):
        identity, (x, y, w, h), events = 1 + self.seen // 3 % 5, BOX, span.events
        inside = (events["x"] >= x) & (events["x"] < x + w) & (events["y"] >= y) & (events["y"] < y + h)
        rows = [(identity, *BOX, 120.5, -30, inside.sum(), 0.75, 0)] if inside.any() else []
        mask = ownership = None
        if self.masks:
            mask = np.zeros(self.sensor[::-1], np.uint32)
            mask[y : y + h, x : x + w] = identity
            ownership = np.zeros(mask.shape, np.float32)  # It owns its left border and not its right.
            ownership[y : y + h, x : x + w] = -np.minimum(np.arange(w), 10)
        return Window(
            span.t_start,
            span.t_end,
            events,
            labels=inside * np.uint32(identity),
            vx=np.where(inside, 120.5, 7).astype(np.float32),
            vy=np.where(inside, -30, 2).astype(np.float32),
            objects=np.array(rows, OBJECT_DTYPE).view(np.recarray),
            ego=Motion(7.0, 2.0),
            mask=mask,
            ownership=ownership,
        )


def stream(count=20_000, duration_us=200_000, start_us=1_000_003, sensor=SENSOR, seed=0):
    random = np.random.default_rng(seed)
    events = np.empty(count, evrt.EVENT_DTYPE)
    events["t"] = start_us + np.sort(random.integers(0, duration_us, count))
    events["t"][0] = start_us
    for name, limit in zip("xyp", (*sensor, 2), strict=True):
        events[name] = random.integers(0, limit, count)
    return events


def save(path, events, sensor=SENSOR):
    np.savez(path, width=sensor[0], height=sensor[1], **{name: events[name] for name in "txyp"})
    return path


@contextmanager
def command(*arguments, **options):
    """The command line with this method, in a process of its own."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen([sys.executable, __file__, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


if __name__ == "__main__":
    import evrt.cli
    import evrt.segmenter

    evrt.segmenter.create_method = BoxMethod
    evrt.cli.main()
