"""Each stage against its plain reference, and against the authors' published results."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from evrt.methods.saliency.cut import FUSIONS, NormalisedCut
from evrt.methods.saliency.edges import BilateralSolver, DenseCrf
from evrt.methods.saliency.filters import Resizer, gaussian
from evrt.methods.saliency.kernels import constant, get, run
from evrt.methods.saliency.pictures import FlowPainter
from evrt.methods.saliency.propagation import MaskPropagation
from evrt.methods.saliency.sharpness import Sharpness
from reference import saliency as reference


def floats(device, values):
    return constant(device, np.ascontiguousarray(values, np.float32))


def unit(features):
    return features / np.linalg.norm(features, axis=-1, keepdims=True)


def store(device, features):
    return constant(device, np.rint(features * 32000).astype(np.int16))


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def paint(device, surface):
    picture = device.buffer((3, *surface.shape), np.float32)
    run(device, "colour_surface", floats(device, surface), surface.size, picture)
    return picture


def painted_surface(device, shape, seed=0):
    random = np.random.default_rng(seed)
    surface = random.choice([0, 0, 0, 0.5, 0.51, 1, -0.3, -0.31, -1], shape)
    return surface, paint(device, surface)


@pytest.mark.parametrize("kind", [Image.Resampling.LANCZOS, Image.Resampling.BICUBIC])
@pytest.mark.parametrize("size", [(48, 32), (7, 5), (1, 1)])
def test_resizing_is_pillows(device, kind, size):
    image = np.random.default_rng(0).random((2, 18, 19), np.float32)
    result = get(device, Resizer(device, (2,), size, kind)(floats(device, image)))
    np.testing.assert_allclose(
        result, [Image.fromarray(plane).resize(size, kind) for plane in image], atol=1e-5
    )


def test_blur_is_gaussian_on_every_axis(device):
    volume = np.random.default_rng(0).random((4, 20, 15))
    result = get(device, gaussian(device, volume.shape, 2, (0, 1, 2))(floats(device, volume)))
    expected = ndimage.gaussian_filter(volume, 2, mode="constant", truncate=3)
    np.testing.assert_allclose(result / result.sum(), expected / expected.sum(), rtol=1e-4)


def test_surface_colours(device):
    surface, picture = painted_surface(device, (6, 9))
    colours = get(device, picture).transpose(1, 2, 0)
    for value, colour in (0, (41, 41, 41)), (1, (244, 194, 13)), (-1, (30, 136, 229)), (0.5, (142, 117, 27)):
        assert {tuple(found) for found in colours[surface == value]} == {colour}


def test_flow_colours(device):
    flow = np.random.default_rng(0).normal(size=(2, 30, 40))
    flow[:, 0, 0] = 0
    picture = get(device, FlowPainter(device, (30, 40))(floats(device, flow)))
    np.testing.assert_allclose(picture, reference.colour_flow(flow), atol=1)
    assert (picture[:, 0, 0] == 255).all()


@pytest.mark.parametrize("fusion", FUSIONS)
def test_cut_solves_the_eigenproblem(device, fusion):
    random = np.random.default_rng(1)
    groups = random.random((2, 9, 11)) < 0.2
    image, flow = unit(random.normal(size=(2, 2, 9, 11, 16)) + 1.2 * random.normal(size=(2, 16))[groups * 1])
    cut = NormalisedCut(device, 300, fusion, 0.4)
    foreground = next(cut.foregrounds(store(device, image), store(device, flow), 2))
    a, b = (keys.reshape(-1, 16) @ keys.reshape(-1, 16).T for keys in (image, flow))
    fused = {"flow": b, "image": a, "mean": (a + b) / 2, "max": np.maximum(a, b), "min": np.minimum(a, b)}
    for active in np.ones(198, bool), random.random(198) < 0.8:
        expected = reference.second_eigenvector(fused[fusion][active][:, active] > 0.4)
        assert abs(unit(cut.eigenvector(active)[active]) @ unit(expected)) > 0.999
    vector = reference.second_eigenvector(fused[fusion] > 0.4)
    vector *= np.sign(vector[np.abs(vector).argmax()])
    assert iou(foreground.ravel(), vector > vector.mean()) > 0.97


def test_repeated_cuts_find_each_object(device):
    objects = np.zeros((1, 10, 12), int)
    objects[0, 1:3, 1:3], objects[0, 5:8, 1:4], objects[0, 5:9, 7:11] = 1, 2, 3
    keys = store(device, np.eye(8)[objects])
    cuts = NormalisedCut(device, 120, "flow", 0.4).foregrounds(keys, keys, 1)
    found = np.zeros(objects.shape, bool)
    for _ in range(3):
        if (found == (objects > 0)).all():
            break
        found |= next(cuts)
    np.testing.assert_array_equal(found, objects > 0)


def test_bilateral_solver(device):
    _, picture = painted_surface(device, (25, 31))
    mask = np.zeros((25, 31))
    mask[5:18, 8:22] = 1
    solver = BilateralSolver(device, (31, 25))
    solver(picture, floats(device, 1 - mask))
    result = get(device, solver(picture, floats(device, mask)))
    np.testing.assert_allclose(result, reference.solve_bilateral(get(device, picture), mask), atol=0.01)


def test_bilateral_solver_gives_the_published_masks(device, recordings):
    stages = dict(np.load(recordings / "eed" / "published_stages.npz"))
    solver = BilateralSolver(device, (190, 180))
    scores = [
        iou(get(device, solver(floats(device, picture), floats(device, coarse))) > 0.5, published)
        for picture, coarse, published in zip(
            stages["surface"].transpose(0, 3, 1, 2), stages["coarse"], stages["bilateral"], strict=True
        )
    ]
    assert np.median(scores) > 0.95


def test_dense_crf(device):
    surface = np.zeros((40, 44))
    surface[10:28, 12:30] = 1
    picture = paint(device, surface)
    mask = np.roll(surface, 3, 1)
    result = get(device, DenseCrf(device, (44, 40))(picture, floats(device, mask))) > 0.5
    assert iou(result, reference.dense_crf(get(device, picture), mask)) > 0.97
    assert iou(result, surface > 0) > iou(mask > 0, surface > 0) + 0.1


def test_labels_propagate_from_the_best_matches(device):
    random = np.random.default_rng(0)
    tokens, labels = unit(random.normal(size=(4, 9, 14, 24))), random.random((4, 9, 14))
    result = MaskPropagation(device, store(device, tokens)).carry(labels, [0, 3], 1)
    assert np.mean(np.abs(result - reference.propagate_labels(tokens, labels, [0, 3], 1)) < 1e-3) > 0.98


def test_refinement_mends_missing_and_wrong_masks(device):
    truth = np.zeros((12, 10, 20), bool)
    for frame, mask in enumerate(truth):
        mask[3:7, frame : frame + 4] = True
    tokens = unit(np.eye(16)[truth * 1] + np.random.default_rng(0).normal(0, 0.05, (*truth.shape, 16)))
    masks = truth.copy()
    masks[2], masks[10] = False, True
    propagation = MaskPropagation(device, store(device, tokens))
    np.testing.assert_array_equal(propagation(masks) > 0.5, truth)
    assert not propagation(np.zeros_like(masks)).any()
    np.testing.assert_array_equal(propagation(truth[:1]), truth[:1])


def test_sharpness(device):
    image = ndimage.gaussian_filter(np.random.default_rng(0).poisson(2, (30, 37)).astype(float), 0.5)
    image[:, 20:] = ndimage.gaussian_filter(image, 2)[:, 20:]
    result = get(device, Sharpness(device, image.size)(floats(device, image), 37, 30)).reshape(30, 37)
    assert np.mean(np.abs(result - reference.sharpness(image)) < 1e-4) > 0.99
    assert result[2:-2, 2:17].mean() > 5 * result[2:-2, 24:-2].mean()
