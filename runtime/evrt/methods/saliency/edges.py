"""Edge refinement: snaps a coarse mask to the colours of the time surface."""

import math

import numpy as np

from evrt.device import Buffer, Device
from evrt.events import Sensor
from evrt.methods.saliency.filters import gaussian
from evrt.methods.saliency.kernels import constant, run


class BilateralSolver:
    def __init__(self, device: Device, sensor: Sensor) -> None:
        self._device, self._sensor = device, sensor
        pixels = math.prod(sensor)
        self._work = {
            "cell": device.buffer(pixels, np.int32),
            "vertex": device.buffer(pixels, np.int32),
            "neighbours": device.buffer((pixels, 10), np.int32),
            "vectors": device.buffer((8, pixels + 1), np.float32),
            "sums": device.buffer(64, np.int64),
        }

    def __call__(self, picture: Buffer, mask: Buffer) -> Buffer:
        """Foreground is above 0.5, in the mask and in the result."""
        run(self._device, "solve_bilateral", picture, *self._sensor, self._work, mask)
        return mask


class DenseCrf:
    """Two classes, with a spatial and a colour kernel (Krähenbühl and Koltun 2011)."""

    STEPS = 10
    NEAR_SIGMA_PX, ALIKE_SIGMA_PX, ALIKE_SIGMA_COLOUR = 3, 50, 5
    _CELLS_PER_SIGMA = 2
    _FARTHEST_COLOUR = 256  # From grey.

    def __init__(self, device: Device, sensor: Sensor) -> None:
        self._device, shape = device, sensor[::-1]
        cell_px = self.ALIKE_SIGMA_PX / self._CELLS_PER_SIGMA
        cell_colours = self.ALIKE_SIGMA_COLOUR / self._CELLS_PER_SIGMA
        rows, columns = (math.ceil(side / cell_px) for side in shape)
        shades = 2 * math.ceil(self._FARTHEST_COLOUR / cell_colours) + 1
        self._grid = {
            "width": sensor[0],
            "height": sensor[1],
            "columns": columns,
            "rows": rows,
            "shades": shades,
        }
        self._grid_cell = {"pixels_per_cell": cell_px, "colours_per_cell": cell_colours}
        self._totals = device.buffer((rows, columns, shades), np.int32)
        self._cells = device.buffer((rows, columns, shades), np.float32)
        self._blur_cells = gaussian(device, (rows, columns, shades), self._CELLS_PER_SIGMA, (0, 1, 2))
        self._blur_near = gaussian(device, shape, self.NEAR_SIGMA_PX, (0, 1))
        self._ones = constant(device, np.ones(shape, np.float32))
        self._near_mass, self._alike_mass, self._alike, self._belief = (
            device.buffer(shape, np.float32) for _ in range(4)
        )
        device.copy(self._near_mass, self._blur_near(self._ones))()

    def __call__(self, picture: Buffer, mask: Buffer) -> Buffer:
        """Foreground is above 0.5, in the mask and in the result."""
        device, near, masses = self._device, self._blur_near.result, (self._near_mass, self._alike_mass)
        self._blur_alike(picture, self._ones, self._alike_mass)
        device.zero(near)()
        device.zero(self._alike)()
        for step in range(self.STEPS + 1):
            if step:
                self._blur_near(near)
                self._blur_alike(picture, self._alike, self._alike)
            run(device, "mean_field", mask, *masses, mask.host.size, near, self._alike, self._belief)
        return self._belief

    def _blur_alike(self, picture: Buffer, source: Buffer, target: Buffer) -> None:
        grid = {"image": picture, **self._grid, **self._grid_cell}
        run(self._device, "splat_grid", grid, source, self._totals, self._cells)
        run(self._device, "slice_grid", grid, self._blur_cells(self._cells), target)
