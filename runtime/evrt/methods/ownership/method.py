"""A window's path: inputs, network, instances, labels, velocities, and then ids on the host."""

from pathlib import Path
from typing import Any

import numpy as np

from evrt import bundle, native
from evrt.cmax import PointSet, to_motion
from evrt.device import Device, Step
from evrt.errors import InputError
from evrt.events import Sensor
from evrt.methods.ownership.inputs import WINDOW_US, Inputs, default_scale
from evrt.results import OBJECT_DTYPE, Span, Window
from evrt.timing import stage
from evrt.tracker import Tracker

OUTPUT_PLANES = 13
_OBJECTS = 64  # With the background.
_OBJECT_POINTS = 2000
_FORGET_AFTER_WINDOWS = 30  # Nothing that was known before so long a gap still holds.


class Ownership:
    def __init__(
        self, device: Device, sensor: Sensor, model: bundle.Bundle, window_us: int, masks: bool, scale: int
    ) -> None:
        self.device, self.sensor, self.window_us, self.model_hash = device, sensor, window_us, model.hash
        self._tracker = Tracker()
        self._inputs = inputs = Inputs(device, sensor, model.manifest["encoding"], window_us, scale)
        cells = inputs.rows, inputs.columns
        output = device.buffer((1, OUTPUT_PLANES, *cells), np.float32)
        tensors = {"features": inputs.features, "output": output}
        channels, shrink = model.manifest["state_channels"], model.manifest["state_stride"] // 4
        for name in (*model.state, *model.state.values()):
            tensors[name] = device.buffer((1, channels, cells[0] // shrink, cells[1] // shrink), np.float32)
        self._state = [tensors[name] for name in model.state]
        carry = [device.copy(tensors[now], tensors[after]) for now, after in model.state.items()]
        self._network = [device.model(model, tensors), *carry]
        self._objects = {
            "output": output,
            "instances": device.buffer(cells, np.int32),
            "trails": device.buffer(inputs.size[::-1], np.uint32),
            "work": device.buffer((5, *cells), np.int32),
            "tally": device.buffer(native.library("ops", device.build, "ops").evrt_tally_size(), np.uint8),
            "motions": device.buffer((_OBJECTS, 6), np.float32),
        }
        self._state += [self._objects[name] for name in ("instances", "trails", "tally")]
        self._rows = device.buffer(_OBJECTS, OBJECT_DTYPE)
        self._dense = [device.buffer(sensor[::-1], kind) for kind in (np.uint8, np.float32) if masks]
        self._run = self._bind()
        # The first runs allocate, choose kernels and capture the graph.
        for _ in range(2):
            self.process(Span(0, window_us, np.zeros(1, inputs.events.host.dtype)))
        self.reset()

    def process(self, span: Span) -> list[Window]:
        device, inputs, count = self.device, self._inputs, len(span.events)
        with device.active():
            with stage(device.timer, "upload"):
                if inputs.elapsed(span) > _FORGET_AFTER_WINDOWS:
                    self._forget()
                if inputs.grow(count):
                    self._run = self._bind()
                inputs.load(span)
            self._run()
            for buffer in self._per_event:
                device.download(buffer, count)
            for buffer in self._rows, inputs.motion, *self._dense:
                device.download(buffer)
            device.wait()
        with stage(device.timer, "track"):
            objects = self._rows.host[1 : 1 + self._rows.host["id"][0]].copy()
            ids = self._tracker.assign(objects, span.t_end)
            numbers, vx, vy = (buffer.host[:count] for buffer in self._per_event)
            dense = (ids.take(self._dense[0].host), self._dense[1].host.copy()) if self._dense else ()
            ego = to_motion(inputs.motion.host, self.window_us, inputs.scale)
            results = ids.take(numbers), vx.copy(), vy.copy(), objects.view(np.recarray), ego
            return [Window(span.t_start, span.t_end, span.events, *results, *dense)]

    def flush(self) -> list[Window]:
        return []

    def reset(self) -> None:
        self._tracker.reset()
        with self.device.active():
            self._forget()

    def _forget(self) -> None:
        self._inputs.reset()
        for buffer in self._state:
            self.device.zero(buffer)()

    def _bind(self) -> Step:
        """The whole window as one step, on event buffers of the present capacity."""
        device, inputs = self.device, self._inputs
        window = inputs.stream, self._objects
        self._per_event = [device.buffer(len(inputs.events.host), kind) for kind in (np.uint8, "f4", "f4")]
        points = PointSet(device, inputs.size, 3 * inputs.slot_points, finest_cell=2, groups=_OBJECTS)
        velocities = [
            device.kernel("object_points", *window, _OBJECT_POINTS, points.fields),
            points.center(True),
        ]
        for cell in 4, 2, 2:
            velocities.append(device.kernel("contrast", points.fields, self._objects["motions"], True, cell))
            velocities.append(device.kernel("object_step", self._objects, points.fields, cell))
        stages = inputs.stages() | {
            "network": self._network,
            "instances": [device.kernel("split_instances", *window)],
            "labels": [device.kernel("label_events", *window, self._per_event[0])],
            "velocities": velocities,
            "objects": [
                device.kernel("judge_objects", *window, points.fields),
                device.kernel("order_objects", *window),
                device.kernel("report", *window, self._rows, *self._per_event),
            ],
        }
        if self._dense:
            stages["masks"] = [device.kernel("dense_masks", *window, *self.sensor, *self._dense)]
        return device.join(stages)


def create(
    device: Device,
    sensor: Sensor,
    *,
    model: str | Path | None = None,
    window_us: int | None = None,
    masks: bool = False,
    scale: int | str | None = None,
    **unknown: Any,
) -> Ownership:
    """`scale` is how many times the sensor is shrunk for the network."""
    if unknown:
        raise InputError(f"The ownership method has no option '{min(unknown)}'. Its one option is scale.")
    if scale is not None and not (str(scale).isdecimal() and 1 <= int(scale) <= 32):
        raise InputError(f"scale is a whole number from 1 to 32, not {scale!r}.")
    loaded = bundle.load(model or bundle.DEFAULT_MODEL, kind="ownership")
    with device.active():
        return Ownership(
            device, sensor, loaded, window_us or WINDOW_US, masks, int(scale or default_scale(sensor))
        )
