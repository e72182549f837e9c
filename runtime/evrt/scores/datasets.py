"""Whole data sets: their sequences are found, segmented and scored."""

import os
import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import evrt
from evrt.errors import InputError
from evrt.events import Sensor
from evrt.io.result import ResultWriter
from evrt.scores import measures
from evrt.scores.report import COUNTS, DEFINITIONS, Scores, evaluate
from evrt.scores.truth import box_file, holds_truth


def find_sequences(path: str | os.PathLike[str]) -> list[Path]:
    """The recordings with their own ground truth at or under this path, in order of name."""
    path = Path(path)
    if not path.is_dir() or holds_truth(path):
        return [path] if holds_truth(path) else []
    # A link back up the tree would never end. Names with a dot include the `._` copies that macOS leaves.
    inside = (each for each in sorted(path.iterdir()) if not path.resolve().is_relative_to(each.resolve()))
    return [found for each in inside if not each.name.startswith(".") for found in find_sequences(each)]


def score_sequence(
    path: Path,
    *,
    nothing_moves: bool = False,
    sensor: Sensor | None = None,
    time_unit: str | None = None,
    **options: Any,
) -> Scores:
    """Segment a recording and score it against its own truth. `options` are those of `Segmenter`."""
    recording = evrt.read(path, sensor=sensor, time_unit=time_unit)
    masks = not nothing_moves and not box_file(path)
    segmenter = evrt.Segmenter(recording.sensor, masks=masks, **options)
    with tempfile.TemporaryDirectory(prefix="evrt-") as folder:
        result = Path(folder) / "result.h5"
        with closing(ResultWriter(result, recording.sensor, masks)) as writer:
            for window in segmenter.run(recording):
                writer.write([window])
        try:
            return evaluate(result, None if nothing_moves else path)
        except InputError as error:
            raise InputError(str(error).replace(str(result), str(path))) from error


def summarise(rows: Iterable[Scores]) -> Scores:
    """Each score's mean over the sequences that have it, as papers report, and each count's total."""
    rows = list(rows)
    columns = {name: [value for row in rows if (value := row.get(name)) is not None] for name in DEFINITIONS}
    return {name: (sum if name in COUNTS else measures.mean)(each) for name, each in columns.items() if each}
