"""From a frame's objects to its window of labelled events, and to the sharp image of each motion."""

from pathlib import Path

import numpy as np
from PIL import Image

from evrt.events import Sensor
from evrt.methods.saliency.bcmax import Mover
from evrt.methods.saliency.chunk import Chunk, velocity
from evrt.results import OBJECT_DTYPE, Motion, Span, Window
from evrt.tracker import Tracker

_HALF_SCORE_GAIN = 200


def label(
    chunk: Chunk, span: Span, ego: Motion, movers: list[Mover], tracker: Tracker, masks: bool
) -> Window:
    """An event is an object's if that object's motion takes it to the object's cells."""
    events, sensor = span.events, chunk.sensor
    x, y = events["x"].astype(np.float32), events["y"].astype(np.float32)
    velocities = velocity(ego, x, y, sensor)
    numbers, cell_numbers = np.zeros(len(events), np.int32), np.zeros(chunk.shape, np.int32)
    rows: list[tuple] = []
    for mover in movers:
        own = np.flatnonzero(chunk.under(mover.cells, mover.motion, events) & (numbers == 0))
        if not len(own):
            continue
        numbers[own] = cell_numbers[mover.cells] = len(rows) + 1
        velocities[:, own] = velocity(mover.motion, x[own], y[own], sensor)
        corner = np.array([x[own].min(), y[own].min()])
        size = np.array([x[own].max(), y[own].max()]) - corner + 1
        centre_velocity = velocity(mover.motion, x[own].mean(), y[own].mean(), sensor)
        score = mover.gain / (mover.gain + _HALF_SCORE_GAIN)
        rows.append((0, *corner, *size, *centre_velocity, len(own), score, 0))
    objects = np.array(rows, OBJECT_DTYPE).view(np.recarray)
    ids = tracker.assign(objects, span.t_end)
    mask = None
    if masks:
        mask = ids[cell_numbers].repeat(chunk.cell, 0).repeat(chunk.cell, 1)[: sensor[1], : sensor[0]].copy()
    return Window(
        span.t_start, span.t_end, events, ids[numbers], velocities[0], velocities[1], objects, ego, mask
    )


def write_sharp_images(folder: Path, window: Window, sensor: Sensor) -> None:
    """A PNG for the background and for each object: its events, moved to the window's end."""
    events, (width, height) = window.events, sensor
    seconds = (window.t_end - events["t"]) / 1e6
    x, y = events["x"] + window.vx * seconds, events["y"] + window.vy * seconds
    for id in np.unique(window.labels):
        own = window.labels == id
        counts = np.histogram2d(y[own], x[own], (height, width), [(-0.5, height - 0.5), (-0.5, width - 0.5)])[
            0
        ]
        white = np.percentile(counts[counts > 0], 99) if counts.any() else 1
        grey = np.minimum(counts / white, 1) * 255
        Image.fromarray(grey.astype(np.uint8)).save(folder / f"{window.t_start:012d}_{id}.png")
