"""Frames and masks that were rendered elsewhere, filmed by the simulator's sensor."""

import re
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from evrt.errors import EvrtWarning, InputError
from evrt.events import check_sensor
from evrt.methods.ownership.inputs import default_scale
from evrt.scenes.chance import Chance
from evrt.scenes.retina import Faults, Retina
from evrt.scenes.scene import Scene, ownership_field
from evrt.scenes.simulator import MAX_PIXEL_FRAMES
from evrt.scenes.world import FRAME_US

_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg", ".webp", ".pgm", ".ppm", ".npy")
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)
_DARK_LEVEL = 0.005  # Without it, one step of an 8-bit black would fire dozens of events.
_MAX_OBJECTS, _MAX_DURATION_US = 255, 2 * 10**9


def film_frames(
    frames: Path,
    masks: Path,
    fps: float,
    depth: Path | None = None,
    seed: int | None = None,
    progress: Callable[[float], object] = lambda share: None,
) -> Scene:
    """The scene in folders of numbered images.

    A mask is black where nothing moves, and has one value or colour for each moving object. Without `depth`,
    a higher value is nearer. With a `seed`, the sensor has random faults, as in training.
    """
    files = _numbered(frames)
    mask_files, depth_files = _partners(masks, files), _partners(depth, files) if depth else None
    sensor = check_sensor(_read(files[0]).shape[1::-1])
    duration_us = (len(files) - 1) * 1e6 / fps if 0 < fps <= 1e6 else 0
    longest_us = min(MAX_PIXEL_FRAMES // (sensor[0] * sensor[1]) * FRAME_US, _MAX_DURATION_US)
    if not FRAME_US <= duration_us <= longest_us:
        raise InputError(
            f"A scene of that size lasts from 10 to {longest_us // 1000:,} ms, and {len(files)} frames at "
            f"{fps:g} a second do not. Check --fps, or split the frames."
        )
    if fps < 2e6 / FRAME_US:
        message = f"At {fps:g} frames a second, events show cross-fades, not motion. Render about 1000."
        warnings.warn(message, EvrtWarning, stacklevel=2)
    values = _mask_values(mask_files, sensor[::-1])
    times = np.rint(np.linspace(0, duration_us, len(files))).astype(int)
    frame_times = np.arange(FRAME_US, times[-1] + 1, FRAME_US)
    nearest = np.rint(frame_times * fps / 1e6)
    dense = np.zeros((len(frame_times), *sensor[::-1]), np.uint8)
    fields = np.zeros(dense.shape, np.float32)
    chance = Chance(seed or 0)
    retina = Retina(sensor, Faults() if seed is None else Faults.random(chance), chance)
    for number, t_us in enumerate(times.tolist()):
        ids = np.searchsorted(values, _mask(mask_files[number])).astype(np.int32)
        image = _log_intensity(_read(files[number], ids.shape))
        retina.expose(t_us, image, ids, np.arange(len(values), dtype=np.int32))
        if (kept := nearest == number).any():
            nearness = -_grey(_read(depth_files[number], ids.shape)) if depth_files else None
            dense[kept], fields[kept] = ids, ownership_field(ids, nearness, 10 * default_scale(sensor))
        progress((number + 1) / len(files))
    events, labels, _ = retina.finish()
    return Scene(sensor, events, labels, None, frame_times, dense, fields)


def _number(path: Path) -> int:
    if not (numbers := re.findall(r"\d+", path.stem)):
        raise InputError(f"{path} has no frame number in its name. Number it, or move it out of the folder.")
    return int(numbers[-1])


def _numbered(folder: Path) -> list[Path]:
    """A folder's images, by the last number in their names."""
    files = (path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES)
    found = sorted((path for path in files if not path.name.startswith(".")), key=_number)
    if not found:
        raise InputError(f"{folder} holds no images that evrt reads. Render to PNG, TIFF or .npy.")
    steps = np.diff([_number(path) for path in found])
    if len(odd := np.flatnonzero((steps == 0) | (steps != steps.min(initial=2**62)))):
        raise InputError(
            f"The numbers in {folder} are uneven: {found[odd[0] + 1].name} follows {found[odd[0]].name}.\n"
            "Give each kind of image its own folder, with no frame missing."
        )
    return found


def _partners(folder: Path, frames: list[Path]) -> list[Path]:
    found = _numbered(folder)
    if folder.samefile(frames[0].parent) or list(map(_number, found)) != list(map(_number, frames)):
        raise InputError(
            f"{folder} holds {found[0].name} to {found[-1].name}, and the frames are {frames[0].name} to "
            f"{frames[-1].name}.\nGive a second folder, with an image of the same number for each frame."
        )
    return found


def _read(path: Path, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """(H, W, channels), with one channel or three. What is transparent is black."""
    try:
        if path.suffix.lower() == ".npy":
            pixels = np.atleast_3d(np.load(path))
        else:
            with Image.open(path) as image:
                plain = image.convert("RGBA") if image.mode in ("P", "1", "CMYK") else image
                pixels = np.atleast_3d(np.asarray(plain))
        if pixels.ndim != 3 or pixels.shape[2] > 4 or not (pixels >= 0).all():
            raise ValueError("it is not an image of numbers from 0 up")
    except (OSError, ValueError, TypeError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {path} ({error}). Render it again.") from error
    if shape and pixels.shape[:2] != shape:
        raise InputError(
            f"{path} is not {shape[1]}x{shape[0]}, as the first frame is. Render all at one size."
        )
    return pixels if pixels.shape[2] % 2 else pixels[..., :-1] * (pixels[..., -1:] > 0)


def _grey(pixels: np.ndarray) -> np.ndarray:
    pixels = pixels.astype(np.float32)
    return pixels @ _LUMINANCE if pixels.shape[2] == 3 else pixels[..., 0]


def _log_intensity(pixels: np.ndarray) -> np.ndarray:
    """Integers are encoded for a display, and floats are linear."""
    if pixels.dtype.kind != "f":
        pixels = (pixels / np.float32(255 if pixels.itemsize == 1 else 65_535)) ** np.float32(2.2)
    return np.log(_grey(pixels) + np.float32(_DARK_LEVEL))


def _mask(path: Path, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """One number for each pixel's value or colour."""
    pixels = _read(path, shape).astype(float)
    return pixels @ 65_536.0 ** np.arange(pixels.shape[2])[::-1]


def _mask_values(files: list[Path], shape: tuple[int, ...]) -> np.ndarray:
    """0, and then the objects' values, rising."""
    values, solid = {0.0}, {0.0}
    for path in files:
        mask = _mask(path, shape)
        corner = mask[1:, 1:]
        filled = (
            (corner != 0) & (corner == mask[:-1, 1:]) & (corner == mask[1:, :-1]) & (corner == mask[:-1, :-1])
        )
        values.update(np.unique(mask[mask != 0]).tolist())
        solid.update(np.unique(corner[filled]).tolist())
        if mask.all() and path == files[0]:
            raise InputError(f"{path} has no black, so all of it would move. Make the background 0.")
    # The in-between values of a smoothed edge lie along lines, and never fill a square of 2×2.
    if len(values) > _MAX_OBJECTS + 1 or len(values - solid) > 1:
        raise InputError(
            f"The masks in {files[0].parent} have {len(values) - 1} values, as smoothed edges do.\n"
            f"Render up to {_MAX_OBJECTS} objects, a value each, without anti-aliasing or JPEG."
        )
    return np.array(sorted(values))
