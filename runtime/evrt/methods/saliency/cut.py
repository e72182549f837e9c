"""The normalised cut of a graph of patches (TokenCut), repeated for several objects."""

from collections.abc import Iterator

import numpy as np

from evrt.device import Buffer, Device
from evrt.methods.saliency.kernels import get, put, run

FUSIONS = ("flow", "image", "mean", "max", "min")
_LANCZOS_STEPS = (
    32  # The eigenvalues after the first few fall off fast, so the second settles well within this.
)


class NormalisedCut:
    """Cuts graphs of up to `capacity` patches. An edge joins two whose fused likeness exceeds `threshold`."""

    def __init__(self, device: Device, capacity: int, fusion: str, threshold: float) -> None:
        self._device, self._fusion, self._threshold = device, FUSIONS.index(fusion), threshold
        self._edges = device.buffer(capacity * capacity, np.uint8)
        self._active = device.buffer(capacity, np.float32)
        sizes = {
            "scale": capacity,
            "basis": (_LANCZOS_STEPS + 2) * capacity,
            "projected": (_LANCZOS_STEPS + 1) ** 2,
            "scratch": capacity + _LANCZOS_STEPS + 2,
        }
        self._space = {name: device.buffer(size, np.float32) for name, size in sizes.items()}

    def foregrounds(self, image_keys: Buffer, flow_keys: Buffer, frames: int) -> Iterator[np.ndarray]:
        """Masks (frames, rows, columns) from stores of keys. Each cut is of what the earlier ones left."""
        _, rows, columns, depth = flow_keys.host.shape
        left = np.ones(frames * rows * columns, bool)
        graph = len(left), depth, self._fusion, self._threshold, self._edges
        run(self._device, "connect_patches", image_keys, flow_keys, *graph)
        while left.sum() > 2:
            vector = self.eigenvector(left)
            mean = vector[left].mean()
            # Of the two sides, the foreground is the one that is less tied to the graph as a whole.
            side = (vector > mean) if vector[np.abs(vector).argmax()] > mean else (vector <= mean)
            yield (side & left).reshape(frames, rows, columns)
            left &= ~side

    def eigenvector(self, active: np.ndarray) -> np.ndarray:
        """The x of the second smallest λ in (D − W)x = λDx over the active nodes, and 0 at the others."""
        device, nodes = self._device, len(active)
        steps = min(_LANCZOS_STEPS, int(active.sum()) - 1)
        put(device, self._active, np.resize(active, self._active.host.shape))
        run(device, "lanczos", self._edges, self._active, nodes, steps, self._space)
        scale, basis, projected = (get(device, self._space[name]) for name in ("scale", "basis", "projected"))
        projected = projected[: (steps + 1) ** 2].reshape(steps + 1, -1)[1:, 1:]
        weights = np.linalg.eigh(projected.astype(np.float64))[1][:, -1]
        return scale[:nodes] * np.einsum(
            "k,kn", weights, basis[nodes : (steps + 1) * nodes].reshape(steps, -1)
        )
