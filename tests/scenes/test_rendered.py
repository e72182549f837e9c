import numpy as np
import pytest
from PIL import Image

import evrt
from evrt.cli import run
from evrt.scenes import Scene

FRAMES = 41


def render(number):
    """A bright square slides right at 1000 px/s over a darker one that slides down at 250 px/s."""
    mask = np.zeros((64, 96), np.uint8)
    mask[20 + number // 4 : 50 + number // 4, 40:70] = 1
    mask[14:38, 4 + number : 28 + number] = 2
    return np.array([40, 90, 220], np.uint8)[mask], mask


def write(folder, frame=lambda image: image, mask=lambda ids: ids):
    for name in "frames", "masks", "depth":
        (folder / name).mkdir(parents=True)
    for number in range(FRAMES):
        image, ids = render(number)
        Image.fromarray(frame(image)).save(folder / "frames" / f"take2_{number + 1}.png")
        Image.fromarray(mask(ids)).save(folder / "masks" / f"Image{number + 1:04d}.png")
        np.save(folder / "depth" / f"{number + 1}.npy", np.array([np.inf, 1, 2])[ids])
    return folder


def convert(folder, *more):
    paths = folder / "frames", folder / "masks", "-o", folder / "scene.npz", *more
    return run(["convert-frames", "--fps", "1000", *map(str, paths)])


def converted(folder, *more):
    assert convert(folder, *more) == 0
    return Scene.load(folder / "scene.npz")


def test_events_follow_the_objects_and_carry_their_ids(tmp_path):
    scene = converted(write(tmp_path))
    square = scene.events[scene.labels == 2]
    assert evrt.estimate_motion(square, scene.sensor).vx == pytest.approx(1000, rel=0.05)
    leading = square["x"] - square["t"] / 1000 > 16
    assert (square["p"] == leading).mean() > 0.95
    assert (scene.labels == 0).mean() < 0.02
    assert scene.frame_times.tolist() == [10_000, 20_000, 30_000, 40_000]
    np.testing.assert_array_equal(scene.masks[2], render(30)[1])


def test_depth_decides_who_owns_a_shared_border(tmp_path):
    by_value, by_depth = converted(write(tmp_path)), converted(tmp_path, "--depth", tmp_path / "depth")
    above, below = (2, 37, 52), (2, 38, 52)
    assert by_value.ownership[above] == 0 > by_value.ownership[below]
    assert by_depth.ownership[below] == 0 > by_depth.ownership[above]


def test_colour_and_16_bit_images_give_the_same_scene(tmp_path):
    colours = np.array([(9, 9, 9, 0), (0, 0, 255, 255), (255, 0, 0, 255)], np.uint8)
    plain = converted(write(tmp_path / "plain"))
    other = converted(
        write(tmp_path / "other", lambda image: image.astype(np.uint16) * 257, lambda ids: colours[ids])
    )
    np.testing.assert_array_equal(other.masks, plain.masks)
    assert len(other.events) == pytest.approx(len(plain.events), rel=0.001)


def smoothed(ids):
    bright = (ids > 0) * 50
    return (bright + np.roll(bright, 1, 0) + 2 * np.roll(bright, 1, 1)).astype(np.uint8)


@pytest.mark.parametrize(
    ("mask", "lost", "cause"),
    [
        (smoothed, None, "smoothed edges"),
        (lambda ids: 255 - ids, None, "no black"),
        (lambda ids: ids[::2], None, "one size"),
        (lambda ids: ids, "frames/take2_7.png", "take2_8.png follows take2_6.png"),
        (lambda ids: ids, "masks/Image0041.png", "same number"),
    ],
)
def test_bad_folders_are_refused_and_an_earlier_scene_is_kept(tmp_path, capsys, mask, lost, cause):
    write(tmp_path, mask=mask)
    if lost:
        (tmp_path / lost).unlink()
    (tmp_path / "scene.npz").write_text("earlier")
    assert convert(tmp_path) == 2
    assert cause in capsys.readouterr().err
    assert (tmp_path / "scene.npz").read_text() == "earlier"
