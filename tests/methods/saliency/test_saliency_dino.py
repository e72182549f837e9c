"""The method with the paper's own DINO, on real recordings and against the authors' published results."""

import numpy as np
import pytest
from PIL import Image

import evrt
from evrt import scores
from evrt.methods.saliency.cut import NormalisedCut
from evrt.methods.saliency.filters import Resizer
from evrt.methods.saliency.kernels import constant, get
from evrt.methods.saliency.networks import Dino
from evrt.scores.boxes import read_boxes
from reference import flat_scenes


def labelled(source, dino, device, **options):
    windows = list(evrt.segment(source, method="saliency", model=dino.folder, device=device, **options))
    return [np.concatenate([getattr(window, name) for window in windows]) for name in ("events", "labels")]


def published_ious(device, dino, recordings):
    """Our masks from the published flow images, in graphs of five frames, against the published ones."""
    stages = dict(np.load(recordings / "eed" / "published_stages.npz"))
    network = Dino(device, dino, (190, 180))
    keys, cut = network.new_store(5), NormalisedCut(device, 5 * network.rows * network.columns, "flow", 0.4)
    enlarge, ious = Resizer(device, (), (190, 180), Image.Resampling.BICUBIC), []
    for first in range(0, 51, 5):
        pictures = [
            constant(device, np.float32(each).transpose(2, 0, 1))
            for each in stages["flow_image"][first : first + 5]
        ]
        for slot, picture in enumerate(pictures):
            network(picture)
            network.keep(network.keys, keys, slot)
        for patches, published in zip(
            next(cut.foregrounds(keys, keys, len(pictures))), stages["coarse"][first:], strict=False
        ):
            small = constant(device, np.float32(patches))
            mask = get(device, enlarge(small)) > 0.5
            ious.append(scores.measures.iou(mask, published))
    return ious


def test_the_published_coarse_masks(device, dino, recordings):
    ious = published_ious(device, dino, recordings)
    assert len(ious) == 51 and np.median(np.nan_to_num(ious)) >= 0.95


@pytest.mark.parametrize(("published_flow", "least"), [(False, 11), (True, 12)])
def test_the_ball_behind_the_net(device, dino, recordings, published_flow, least):
    eed = recordings / "eed"
    options = {"flow": eed / "published_stages.npz", "flow_rows": "up"} if published_flow else {}
    events, labels = labelled(eed / "what_is_background.es", dino, device, **options)
    assert scores.box_hits(events, labels, read_boxes(eed / "boxes.csv")).sum() >= least


@pytest.mark.parametrize(
    "name", ["slider_depth.txt", "shapes_rotation.txt", "poster_translation.npz", "rolling_disc.aedat"]
)
def test_nothing_moves_but_the_camera(device, dino, recordings, name):
    events, labels = labelled(recordings / "camera-only" / name, dino, device)
    assert scores.false_share(events["t"], labels) <= 0.05


def test_three_objects_get_three_labels(device, dino):
    random, sensor = np.random.default_rng(0), (240, 180)
    paths = ((55, 50), (-220, 60)), ((180, 55), (60, 260)), ((120, 130), (320, -140))
    sprites = [
        flat_scenes.sprite(random, 20, centre, np.array(velocity), label)
        for label, (centre, velocity) in enumerate(paths, 1)
    ]
    events, truth = flat_scenes.film(random, sensor, np.array([90, 30]), sprites, 80)
    _, labels = labelled(events, dino, device, sensor=sensor)
    counts = [np.bincount(labels[truth == number]) for number in range(4)]
    assert counts[0].argmax() == 0 and sorted(each.argmax() for each in counts) == [0, 1, 2, 3]
    assert min(each.max() / each.sum() for each in counts) > 0.9
