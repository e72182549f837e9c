"""The figures of docs/speed.md that `evrt bench` does not give: python tests/bench/pipeline.py PART...

start     `evrt --help`, and the time until `evrt infer` prints its first window
file      `evrt infer` from file to file on a long recording, beside the pipeline alone
creep     latency and memory over 100,000 windows
scale     what a higher scale costs in event IoU at 1280×720
"""

import json
import re
import subprocess
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, thread_time

import faery
import numpy as np
from accuracy import flat_iou

import evrt
from evrt.scenes import demo_scene, simulate

EVRT = [sys.executable, "-m", "evrt"]


def repeated(events, times):
    period_us = -(-int(events["t"][-1] + 1) // 10_000) * 10_000
    for number in range(times):
        moved = events.copy()
        moved["t"] += number * period_us
        yield moved


def recording(folder, seconds):
    scene, path = demo_scene(), Path(folder, "scene.raw")
    events = np.concatenate(list(repeated(scene.events.astype(faery.EVENTS_DTYPE), seconds)))
    faery.events_stream_from_array(events, scene.sensor).to_file(path, version="evt3")
    return str(path)


def seconds_to(command, first_line=False):
    began = perf_counter()
    with subprocess.Popen([*EVRT, *command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        first = perf_counter() - began
        process.stdout.read()
    assert process.returncode == 0
    return first if first_line else perf_counter() - began


def start(folder):
    infer = ["infer", recording(folder, 1), "--jsonl", "-", "-o"]
    print(f"--help: {np.median([seconds_to(['--help']) for _ in range(5)]):.2f} s")
    waits = [seconds_to([*infer, f"{folder}/{k}.h5"], first_line=True) for k in range(3)]
    print(f"first window: {np.median(waits):.2f} s")


def file(folder, seconds=30):
    path = recording(folder, seconds)
    figures = json.loads(subprocess.check_output([*EVRT, "profile", path, "--json"]))
    alone = figures["duration_s"] / figures["realtime_factor"]
    whole = seconds_to(["infer", path, "-o", f"{folder}/out.h5"])
    print(f"{figures['events']:,} events: {whole:.1f} s, {whole / alone:.2f} times the pipeline's time")


def creep(_):
    """By the one thread's own clock, so that other programs matter less."""
    scene = simulate(3, (64, 48), 1_000_000)
    windows = evrt.segment(repeated(scene.events, 10**6), scene.sensor, device="cpu", threads=1)
    for number in range(1, 11):
        p50 = np.median(np.diff([thread_time() for _ in islice(windows, 10_000)])) * 1000
        memory = int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
        print(f"{number * 10_000} windows: p50 {p50:.3f} ms, {memory:.1f} MiB", flush=True)


def scale(_):
    for factor in 2, 3, 4:
        ious = [flat_iou((1280, 720), running, scale=factor) for running in (False, True)]
        print("scale={}: mean event IoU {:.3f} from a reset, {:.3f} running".format(factor, *ious))


if __name__ == "__main__":
    for part in sys.argv[1:] or sys.exit(__doc__):
        with TemporaryDirectory() as folder:
            {"start": start, "file": file, "creep": creep, "scale": scale}[part](folder)
