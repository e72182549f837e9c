"""The method's two networks, DINO and RAFT: where their bundles are and what size of image they take."""

from pathlib import Path

import numpy as np
from PIL import Image

from evrt import bundle
from evrt.bundle import Bundle
from evrt.device import Buffer, Device
from evrt.errors import MissingError
from evrt.events import Sensor
from evrt.methods.saliency.filters import Resizer
from evrt.methods.saliency.kernels import run, stage

SHORT_SIDE = 320
_LONGEST_ASPECT = 3  # A strip of a sensor is squeezed, since attention grows as the square of the patches.


def load_network(model: str | Path | None, kind: str) -> Bundle:
    """The bundle that the user named, or else the cached one of that kind."""
    if model in (None, kind) and bundle.locate(kind) is None:
        raise MissingError(
            f"The saliency method needs {kind.upper()}, which is not in {bundle.cache_folder()}.\n"
            f"Make it once with: evrt export {kind}"
        )
    return bundle.load(model or kind, kind)


def input_size(network: Bundle, sensor: Sensor, short_side: int = SHORT_SIDE) -> tuple[int, int]:
    """The width and height to which a frame is scaled: whole patches, near the sensor's shape."""
    patch = network.manifest.get("patch", 16)
    width, height = (round(min(side / min(sensor), _LONGEST_ASPECT) * short_side / patch) for side in sensor)
    return width * patch, height * patch


class Dino:
    """Describes each patch of a picture that shows the whole sensor."""

    def __init__(self, device: Device, network: Bundle, sensor: Sensor, short_side: int = SHORT_SIDE) -> None:
        self._device = device
        size = input_size(network, sensor, short_side)
        self.columns, self.rows = (side // network.manifest["patch"] for side in size)
        self.depth: int = network.manifest["depth"]
        self._resize = Resizer(device, (1, 3), size, Image.Resampling.LANCZOS)
        self.keys = device.buffer((self.rows * self.columns, self.depth), np.float32)
        self.tokens = device.buffer(self.keys.host.shape, np.float32)
        tensors = {"image": self._resize.result, "keys": self.keys, "tokens": self.tokens}
        self._network = device.model(network, tensors)
        self._network()

    def __call__(self, picture: Buffer) -> None:
        """Fill `keys` and `tokens`."""
        with stage(self._device, "resize"):
            self._resize(picture)
        with stage(self._device, "dino"):
            self._network()

    def new_store(self, frames: int) -> Buffer:
        """Room for the keys or the tokens of some frames."""
        return self._device.buffer((frames, self.rows, self.columns, self.depth), np.int16)

    def keep(self, features: Buffer, store: Buffer, slot: int) -> None:
        run(self._device, "pack_features", features, features.host.size, slot, store)
