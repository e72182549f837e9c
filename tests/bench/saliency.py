"""The saliency method's scores under each of its options, as the table in docs/saliency.md.

Run `evrt export dino`, then `python tests/bench/saliency.py RECORDINGS`.
"""

import hashlib
import sys
from pathlib import Path
from unittest import mock

import numpy as np

import evrt
from evrt import scores
from evrt.device import CpuDevice
from evrt.methods.saliency.masks import Saliency
from evrt.scores.boxes import read_boxes

sys.path.insert(0, str(Path(__file__).parents[1]))
from reference import flat_scenes

VARIANTS = [
    {},
    {"fusion": "mean"},
    {"fusion": "image"},
    {"graph_frames": 5},
    {"edges": "bilateral"},
    {"edges": "crf"},
    {"refine_frames": 20},
    {"motion_model": 4},
]


class Remembering(CpuDevice):
    """Most variants show DINO the same pictures."""

    def __init__(self):
        super().__init__()
        self._sessions, self._seen = {}, {}

    def model(self, bundle, tensors):
        shape = tensors["image"].host.shape
        if shape not in self._sessions:
            own = {name: self.buffer(each.host.shape, np.float32) for name, each in tensors.items()}
            self._sessions[shape] = own, super().model(bundle, own)
        own, run = self._sessions[shape]

        def step():
            key = shape, hashlib.sha256(tensors["image"].host).digest()
            if key not in self._seen:
                own["image"].host[...] = tensors["image"].host
                run()
                self._seen[key] = own["keys"].host.copy(), own["tokens"].host.copy()
            tensors["keys"].host[...], tensors["tokens"].host[...] = self._seen[key]

        return step


def load(path, **options):
    recording = evrt.read(path, **options)
    return np.concatenate(list(recording)), recording.sensor


def main(folder):
    device, boxes = Remembering(), read_boxes(folder / "eed" / "boxes.csv")
    ball, slider = (
        load(folder / "eed" / "what_is_background.es"),
        load(folder / "camera-only" / "slider_depth.txt"),
    )
    published = {"flow": folder / "eed" / "published_stages.npz", "flow_rows": "up"}
    domel = folder / "labelled" / "domel_04.npz"
    labelled = [(*load(domel), np.load(domel)["label"], 500_000)]
    for seed in 0, 1:
        events, truth = flat_scenes.among_still_things(seed, (240, 180))
        labelled.append((events, (240, 180), truth, 120_000))

    def labels(events, sensor, **options):
        windows = evrt.segment(events, sensor, method="saliency", device=device, **options)
        return np.concatenate([window.labels for window in windows])

    def hits(**options):
        return scores.box_hits(ball[0], labels(*ball, **options), boxes).sum()

    def row(name, published_hits, **options):
        ious = []
        for events, sensor, truth, length_us in labelled:
            part = events["t"] < events["t"][0] + length_us
            ious.append(
                scores.event_iou(events["t"][part], labels(events[part], sensor, **options), truth[part])
            )
        false = scores.false_share(slider[0]["t"], labels(*slider, **options))
        cells = (
            name,
            hits(**options),
            published_hits,
            f"{false:.1%}",
            f"{ious[0]:.2f}",
            f"{np.mean(ious[1:]):.2f}",
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    print("| options | EED | EED, published flow | false share | DOMEL | simulated |\n" + "|---" * 6 + "|")
    for options in VARIANTS:
        name = " ".join(f"`{key}={value}`" for key, value in options.items()) or "default"
        row(name, hits(**published, **options), **options)
    with mock.patch.object(Saliency, "cut", lambda self, frames, flows: [flow.moving for flow in flows]):
        row("the flow's own mask, with no cut", "")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
