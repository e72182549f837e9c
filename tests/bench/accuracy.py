"""The figures of docs/model.md: python tests/bench/accuracy.py RECORDINGS [MODEL...]

Each model is a column. Two figures are for a sensor that starts from a reset, and for a running one.
No seed used here is trained on.
"""

import sys
from functools import cache, partial
from pathlib import Path

import numpy as np

import evrt
from evrt import scores
from evrt.scenes import simulate
from evrt.scores import measures
from evrt.scores.boxes import read_boxes

sys.path.insert(0, str(Path(__file__).parents[1]))
from reference import flat_scenes

FIRST_SEED = 1000
FLAT_SCENES = {(346, 260): 30, (640, 480): 12, (1280, 720): 24}
OVERLAP_WINDOWS = slice(8, 16)  # The 80 ms around the moment of the deepest overlap.


def labels(windows):
    return np.concatenate([window.labels for window in windows])


def event_iou(events, truth, sensor, **options):
    return scores.event_iou(events["t"], labels(evrt.segment(events, sensor, **options)), truth)


def false_share(source, sensor=None, **options):
    windows = list(evrt.segment(source, sensor, **options))
    return scores.false_share(np.concatenate([window.events["t"] for window in windows]), labels(windows))


def domel_iou(path, **options):
    recording = evrt.read(path)
    return event_iou(np.concatenate(list(recording)), np.load(path)["label"], recording.sensor, **options)


def eed_hits(folder, **options):
    windows = list(evrt.segment(folder / "what_is_background.es", **options))
    events = np.concatenate([window.events for window in windows])
    return int(scores.box_hits(events, labels(windows), read_boxes(folder / "boxes.csv")).sum())


def kept_apart(events, truth, sensor=(240, 180), **options):
    """Whether both objects carry one id each on most of their events in every window of the overlap, and
    object 2 is named as the occluder of object 1 in most of those windows."""
    windows = list(evrt.segment(events, sensor, **options))
    truths = np.split(truth, np.cumsum([len(window.events) for window in windows]))
    pairs, right = set(), []
    for window, true in list(zip(windows, truths, strict=False))[OVERLAP_WINDOWS]:
        behind, front = (np.bincount(window.labels[true == k], minlength=1).argmax() for k in (1, 2))
        pairs.add((behind, front))
        right.append(front in window.objects.occluder[window.objects.id == behind])
    return len(pairs) == 1 and len({0, behind, front}) == 3 and np.mean(right) > 0.5


def own_scores(scene, **options):
    windows = list(evrt.segment(scene.events, scene.sensor, **options))
    found, velocities = labels(windows), np.concatenate([np.c_[window.vx, window.vy] for window in windows])
    error = measures.velocity_error(found, velocities, scene.labels, scene.velocities)
    return scores.event_iou(scene.events["t"], found, scene.labels), error


@cache
def scenes(make, count, **options):
    return [make(FIRST_SEED + number, **options) for number in range(count)]


def flat_iou(sensor, running, **options):
    flat = scenes(flat_scenes.among_still_things, FLAT_SCENES[sensor], sensor=sensor, running=running)
    return measures.mean(event_iou(*scene, sensor, **options) for scene in flat)


def figures(folder, **options):
    for path in sorted(folder.glob("labelled/*.npz")):
        yield f"`{path.stem}`: event IoU", f"{domel_iou(path, **options):.3f}"
    yield "EED: boxes hit, of 12", eed_hits(folder / "eed", **options)
    for path in sorted(folder.glob("camera-only/*")):
        if not np.isnan(share := false_share(path, **options)):
            yield f"`{path.stem}`: false share", f"{share:.2%}"
    for sensor, count in FLAT_SCENES.items():
        means = (flat_iou(sensor, running, **options) for running in (False, True))
        yield (
            "{} flat scenes at {}×{}: mean event IoU".format(count, *sensor),
            "{:.3f} / {:.3f}".format(*means),
        )
    mean = measures.mean(event_iou(*scene, (346, 260), **options) for scene in scenes(flat_scenes.thrown, 20))
    yield "20 flat scenes of a thrown ball: mean event IoU", f"{mean:.3f}"
    for same_way, name in (False, "cross"), (True, "both overtake the background"):
        cases = (scenes(flat_scenes.overlapping, 40, same_way=same_way, running=on) for on in (False, True))
        passed = (np.mean([kept_apart(*scene, **options) for scene in some]) for some in cases)
        yield f"40 pairs that {name}: ids and order right", "{:.0%} / {:.0%}".format(*passed)
    own = partial(scenes, simulate, 40, sensor=(240, 180))
    ious, errors = zip(*(own_scores(scene, **options) for scene in own(objects=2)), strict=True)
    yield "40 scenes of evrt's simulator: mean event IoU", f"{measures.mean(ious):.3f}"
    yield "The same: median velocity error, px/s", f"{np.nanmedian(errors):.0f}"
    shares = [false_share(scene.events, scene.sensor, **options) for scene in own(objects=0)]
    yield "40 with no object: false share over 1 %", int(np.sum(np.array(shares) > 0.01))


def main(folder, *models):
    columns = [dict(figures(Path(folder), model=model)) for model in models or [None]]
    for name in columns[0]:
        print("|", name, "|", " | ".join(str(column[name]) for column in columns), "|")


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
