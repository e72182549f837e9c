"""What FP16 and INT8 cost the shipped model, with the graphs that TensorRT is given run in ONNX Runtime.

`make check-precision` runs this file.
"""

import dataclasses
import itertools

import numpy as np
import onnx
import pytest

import evrt
from evrt.deploy.engines import Engines
from evrt.device import CpuDevice
from evrt.scenes import simulate
from evrt.scores import event_iou

ALLOWED_LOSS = {"fp16": 0.01, "int8": 0.02}
DRIFT_WINDOWS = 5000


def rounding(graph):
    """On a CPU, ONNX Runtime widens FP16 to FP32 and never rounds again, unless a tensor is only copied."""
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(graph))
    halves = {
        one.name
        for one in model.graph.value_info
        if one.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    }
    nodes = []
    for node in model.graph.node:
        nodes.append(node)
        for index, name in enumerate(node.output):
            if name in halves:
                node.output[index] = f"{name}/unrounded"
                nodes.append(onnx.helper.make_node("Concat", [node.output[index]], [name], axis=0))
    old = model.graph
    old.CopyFrom(onnx.helper.make_graph(nodes, old.name, old.input, old.output, old.initializer))
    return model.SerializeToString()


class Reduced(CpuDevice):
    def __init__(self, precision):
        super().__init__(1)
        self.precision = precision

    def model(self, bundle, tensors):
        self.bundle, self.tensors = bundle, tensors
        shapes = {name: buffer.host.shape for name, buffer in tensors.items()}
        graph = rounding(Engines(bundle, shapes, self.rehearsal).graph(self.precision))
        return super().model(dataclasses.replace(bundle, graph=graph), tensors)


def score(windows, truth):
    windows = list(windows)
    times = np.concatenate([window.events["t"] for window in windows])
    return event_iou(times, np.concatenate([window.labels for window in windows]), truth)


@pytest.mark.parametrize("name", ["domel_01", "domel_04"])
def test_event_iou_on_labelled_recordings(recordings, name):
    path = recordings / "labelled" / f"{name}.npz"
    truth = np.load(path)["label"]
    scores = {one: score(evrt.segment(path, device=Reduced(one)), truth) for one in ("fp32", *ALLOWED_LOSS)}
    print(f"\n{name}: event IoU", ", ".join(f"{one} {value:.4f}" for one, value in scores.items()))
    assert scores["fp32"] > 0.2
    assert all(scores["fp32"] - scores[one] <= loss for one, loss in ALLOWED_LOSS.items())


def test_the_recurrent_state_does_not_drift():
    """One scene plays in a loop with no reset. The distance from FP32 must not grow."""
    scene = simulate(1000, (96, 80), 500_000, objects=2)
    devices = {one: Reduced(one) for one in ("fp32", *ALLOWED_LOSS)}

    def laps():
        for lap in itertools.count():
            events = scene.events.copy()
            events["t"] += lap * 500_000
            yield events

    runs = [evrt.segment(laps(), scene.sensor, device=device) for device in devices.values()]
    errors = {one: [] for one in ALLOWED_LOSS}
    for _ in itertools.islice(zip(*runs, strict=True), DRIFT_WINDOWS):
        exact = devices["fp32"]
        for one in ALLOWED_LOSS:
            pairs = [
                (devices[one].tensors[n].host, exact.tensors[n].host)
                for n in exact.bundle.manifest["outputs"]
            ]
            errors[one].append([(np.mean((found - wanted) ** 2), wanted.var()) for found, wanted in pairs])
    for one, squares in errors.items():
        assert np.isfinite(squares).all()
        early, late = (np.mean(part, 0) for part in (squares[50:250], squares[-200:]))
        early, late = (np.sqrt(part[:, 0] / part[:, 1]).max() for part in (early, late))
        print(f"\n{one}: worst output's error {early:.4f} early, {late:.4f} by window {DRIFT_WINDOWS}")
        assert late <= 1.5 * early
