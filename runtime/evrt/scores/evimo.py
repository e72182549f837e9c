"""The masks of EV-IMO and EVIMO2, reduced to the objects that move."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

INFO, MASKS = "dataset_info.npz", "dataset_mask.npz"

_ID_SCALE = 1000
_EV_IMO_SHAPE = (260, 346)
# Motion capture jitters by about half a millimetre and a fifth of a degree. Taken over 80 ms, that is under
# a quarter of these speeds.
_POSE_REACH_S, _MOVING_M_PER_S, _MOVING_RAD_PER_S = 0.04, 0.03, 0.2

Frame = dict[Any, Any]


@dataclass(frozen=True)
class Masks:
    times: np.ndarray
    """int64 µs, rising."""
    read: Callable[[int], np.ndarray]
    """The (H, W) ids of the moving objects at one of those times, by its index."""
    nearness: Callable[[int], np.ndarray | None] = lambda index: None
    """Likewise, where depth is known: higher is nearer."""


class _PlainUnpickler(pickle.Unpickler):
    """Builds containers, numbers and NumPy arrays, and nothing that could run code."""

    _ADMITTED = frozenset(
        {
            "_codecs.encode",
            "collections.OrderedDict",
            "numpy.dtype",
            "numpy.ndarray",
            "numpy.core.multiarray._reconstruct",
            "numpy.core.multiarray.scalar",
            "numpy.core.numeric._frombuffer",
        }
    )

    def find_class(self, module: str, name: str) -> Any:
        if f"{module.replace('numpy._core', 'numpy.core')}.{name}" not in self._ADMITTED:
            raise pickle.UnpicklingError(f"its meta asks for {module}.{name}, and evrt runs no pickled code")
        return super().find_class(module, name)


def _frames(archive: np.lib.npyio.NpzFile) -> list[Frame]:
    assert archive.zip is not None
    with archive.zip.open("meta.npy") as file:
        np.lib.format.read_magic(file)
        np.lib.format.read_array_header_1_0(file)
        # Python 2 wrote EV-IMO, and NumPy's bytes in its strings survive only as Latin-1.
        return list(_PlainUnpickler(file, encoding="latin1").load().item()["frames"])


def _images(path: Path, kind: str, frames: list[Frame]) -> dict[int, Callable[[], np.ndarray]]:
    """A reader for each frame that has a "mask" or a "depth", by the frame's place in the list."""
    if not path.is_dir():
        with np.load(path) as archive:
            stack = archive.get(kind, np.empty(0))
        return {n: partial(stack.__getitem__, n) for n in range(len(stack) if stack.ndim == 3 else 0)}
    file = path / f"dataset_{kind}.npz"
    archive = np.load(file) if file.is_file() else {}
    first, present = frames[0].get("id", 0), set(archive)
    keys = (f"{kind}_{frame.get('id', first + n):010d}" for n, frame in enumerate(frames))
    return {n: partial(archive.__getitem__, key) for n, key in enumerate(keys) if key in present}


def read_masks(path: Path) -> Masks:
    """From an EVIMO2 folder, or from the one .npz of EV-IMO and of EVIMO2's first release."""
    with np.load(path / INFO if path.is_dir() else path) as archive:
        frames = _frames(archive)
    images, depths = _images(path, "mask", frames), cache(partial(_images, path, "depth", frames))
    # EV-IMO masks only what moves. EVIMO2 masks every tracked thing, down to the table.
    from_poses = path.is_dir() or images[0]().shape != _EV_IMO_SHAPE
    timed = [n for n, frame in enumerate(frames) if "ts" in frame and ("cam" in frame or not from_poses)]
    timed.sort(key=lambda n: frames[n]["ts"])
    moving = dict(zip(timed, _moving_ids([frames[n] for n in timed]), strict=True)) if from_poses else {}
    kept = [n for n in timed if n in images]
    if not kept:
        raise ValueError("no mask has a frame with a time and a camera pose")

    def read(index: int) -> np.ndarray:
        ids = ((images[kept[index]]().astype(np.int32) + _ID_SCALE // 2) // _ID_SCALE).astype(np.uint8)
        return ids * np.isin(ids, moving[kept[index]]) if from_poses else ids

    def nearness(index: int) -> np.ndarray | None:
        if kept[index] not in depths():
            return None
        depth = depths()[kept[index]]().astype(np.float32)
        return np.where(depth > 0, -depth, -np.inf)  # What was not tracked has no depth.

    return Masks(np.array([round(float(frames[n]["ts"]) * 1e6) for n in kept], np.int64), read, nearness)


def _pose(entry: Frame) -> np.ndarray:
    """The 4×4 matrix of a translation and a quaternion."""
    quaternion = np.array([entry["pos"]["q"][axis] for axis in "wxyz"], float)
    w, x, y, z = quaternion / np.linalg.norm(quaternion)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    pose = np.eye(4)
    pose[:3, :3] += 2 * w * cross + 2 * cross @ cross
    pose[:3, 3] = [entry["pos"]["t"][axis] for axis in "xyz"]
    return pose


def _moving_ids(frames: list[Frame]) -> list[list[int]]:
    """For each frame, the objects that move or turn in the world, whatever the camera does."""
    moving: list[list[int]] = [[] for _ in frames]
    for name in {name for frame in frames for name in frame if str(name).isdigit()}:
        seen = [n for n, frame in enumerate(frames) if name in frame]
        times = np.array([frames[n]["ts"] for n in seen], float)
        poses = np.array([_pose(frames[n]["cam"]) @ _pose(frames[n][name]) for n in seen])
        before = np.maximum(np.searchsorted(times, times - _POSE_REACH_S, "right") - 1, 0)
        after = np.minimum(np.searchsorted(times, times + _POSE_REACH_S), len(seen) - 1)
        seconds = times[after] - times[before]
        metres = np.linalg.norm(poses[after, :3, 3] - poses[before, :3, 3], axis=1)
        trace = (poses[after, :3, :3] * poses[before, :3, :3]).sum((1, 2))
        radians = np.arccos(np.clip((trace - 1) / 2, -1, 1))
        moves = (metres > _MOVING_M_PER_S * seconds) | (radians > _MOVING_RAD_PER_S * seconds + 1e-6)
        for n in np.array(seen)[moves]:
            moving[n].append(int(name))
    return moving
