"""A camera and flat pieces in three dimensions, and the events that they make.

The world's axes are the camera's halfway through the scene: x right, y down, z ahead.
The far wall is about 1 away.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from evrt import native
from evrt.events import Sensor
from evrt.scenes import pictures
from evrt.scenes.chance import Chance
from evrt.scenes.retina import Faults, Retina, pointer
from evrt.scenes.scene import Scene, ownership_field

FRAME_US = 10_000
"""Between a scene's masks."""

_PIECE_DTYPE = np.dtype(
    [
        ("map", "f4", (3, 3)),
        ("paint", "f4", 6),
        ("level", "f4"),
        ("contrast", "f4"),
        ("edge", "f4"),
        ("bend", "f4", 2),
        ("fade", "f4"),
        ("box", "i4", 4),
        ("repeats", "i4"),
        ("texture", "i4"),
        ("shape", "i4"),
    ]
)


def rotations(vectors: np.ndarray) -> np.ndarray:
    """(..., 3, 3) matrices of (..., 3) rotation vectors."""
    angle = np.linalg.norm(vectors, axis=-1)[..., None, None] + 1e-12
    cross = np.cross(np.eye(3), vectors[..., None, :]) / angle
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


@dataclass
class Piece:
    """A textured plane or cut-out. A value that changes has a first axis with an entry for each instant."""

    centre: np.ndarray
    axes: np.ndarray
    """(3, 2): from the centre to the middles of two sides."""
    texture: np.ndarray
    paint: np.ndarray
    """From the piece's own coordinates to texels: an offset and a 2 × 2 matrix."""
    level: float | np.ndarray
    contrast: float
    shape: np.ndarray | None = None
    repeats: bool = False
    blur_px: float = 1.0
    bend: float | np.ndarray = 0.0
    object: int | np.ndarray = 0
    """Its object's id while it moves, else 0."""


@dataclass
class World:
    sensor: Sensor
    pixel: int
    """Sensor px along a px of the canvas that a model works on."""
    times_us: np.ndarray
    """The instants that are drawn; every multiple of FRAME_US is among them."""
    focal: float
    distortion: float
    turn: np.ndarray
    """The camera's rotation vector at each instant."""
    position: np.ndarray
    pieces: list[Piece] = field(default_factory=list)
    """The far ones first."""

    def film(self, faults: Faults, chance: Chance, progress: Callable[[], object] = lambda: None) -> Scene:
        """The events of a sensor with those faults. `progress` is called for each mask."""
        library, (width, height) = native.library("scene"), self.sensor
        textures = np.stack([piece.texture for piece in self.pieces])
        blank = np.zeros((pictures.SHAPE_SIDE,) * 2, np.uint32)
        shapes = np.stack([blank if piece.shape is None else piece.shape for piece in self.pieces])
        camera = width, height, self.focal, self.distortion, pointer(textures), pointer(shapes)
        poses = self._poses()
        objects = np.stack([np.broadcast_to(p.object, len(poses)) for p in self.pieces], 1).astype(np.int32)
        image, nearness = np.empty((2, height, width), np.float32)
        shown = np.empty((height, width), np.int32)
        frame = pointer(image), pointer(nearness), pointer(shown)
        retina, reach_px = Retina(self.sensor, faults, chance), 10 * self.pixel
        frame_times = np.arange(FRAME_US, self.times_us[-1] + 1, FRAME_US)
        masks = np.zeros((len(frame_times), height, width), np.uint8)
        fields = np.zeros(masks.shape, np.float32)
        before, t_before = None, 0
        for t, pose, ids in zip(self.times_us.tolist(), poses, objects, strict=True):
            now = native.ffi.from_buffer("EvrtPiece[]", pose)
            library.evrt_render(camera, now, len(pose), *frame)
            if len(spikes := retina.expose(t, image, shown, ids)):
                room = native.ffi.from_buffer("EvrtSpike[]", spikes)
                library.evrt_spike_velocities(camera, before, now, (t - t_before) / 1e6, room, len(spikes))
            if t and t % FRAME_US == 0:
                number = t // FRAME_US - 1
                if ids.any():
                    masks[number] = ids.take(shown)
                    fields[number] = ownership_field(masks[number], nearness, reach_px)
                progress()
            before, t_before = now, t
        return Scene(self.sensor, *retina.finish(), frame_times, masks, fields)

    def _poses(self) -> np.ndarray:
        """(instants, pieces) of EvrtPiece."""
        poses = np.zeros((len(self.times_us), len(self.pieces)), _PIECE_DTYPE)
        to_camera = rotations(self.turn).transpose(0, 2, 1)
        for number, piece in enumerate(self.pieces):
            pose = poses[:, number]
            centre = to_camera @ (piece.centre - self.position)[..., None]
            frame = np.concatenate([to_camera @ piece.axes, centre], 2)
            pose["map"] = np.linalg.inv(frame + 1e-9 * np.eye(3))
            pose["paint"], pose["level"], pose["contrast"] = piece.paint, piece.level, piece.contrast
            pose["bend"], pose["repeats"] = piece.bend, piece.repeats
            pose["texture"] = pose["shape"] = number
            pose["fade"] = 0.5 / np.linalg.norm(centre[len(centre) // 2])
            pose["box"] = 0, 0, *self.sensor
            if piece.shape is not None:
                half_px = (
                    np.linalg.norm(frame[..., :2], axis=1).min(1) * self.focal / centre[:, 2, 0].clip(0.02)
                )
                pose["edge"] = pictures.SHAPE_RANGE * half_px / piece.blur_px
                if not piece.repeats:
                    pose["box"] = self._boxes(frame, 1 + np.abs(piece.bend).max() / 2)
        return poses

    def _boxes(self, frame: np.ndarray, reach: float) -> np.ndarray:
        corners = frame @ np.array([[-reach, reach] * 2, [-reach] * 2 + [reach] * 2, [1] * 4])
        rays = corners[:, :2] / corners[:, 2:].clip(1e-3)
        seen = rays
        for _ in range(3):
            seen = rays / (1 + self.distortion * (seen**2).sum(1, keepdims=True).clip(0, 1.5))
        size = np.array(self.sensor)
        low, high = (extreme(seen, 2) * self.focal + size / 2 for extreme in (np.min, np.max))
        slack = 2 + self.distortion * (high - low) / 2
        return np.concatenate([(low - slack).clip(0, size), (high + slack).clip(0, size)], 1)
