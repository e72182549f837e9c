"""A small ConvLSTM bundle, and a way to run it on any device."""

import numpy as np
import onnx.parser
from onnx import numpy_helper

from evrt import bundle as bundles

SHAPES = {name: (1, 4, 12, 16) for name in ("image", "hidden", "cell", "mask", "next_hidden", "next_cell")}

_GRAPH = """<ir_version: 8, opset_import: ["" : 18]>
toy (float[1,4,H,W] image, float[1,4,H,W] hidden, float[1,4,H,W] cell)
 => (float[1,4,H,W] mask, float[1,4,H,W] next_hidden, float[1,4,H,W] next_cell) {
    both = Concat <axis = 1> (image, hidden)
    gates = Conv <pads = [1, 1, 1, 1]> (both, gate_weights)
    i, f, o, g = Split <axis = 1, num_outputs = 4> (gates)
    enter = Sigmoid(i)
    keep = Sigmoid(f)
    leave = Sigmoid(o)
    news = Tanh(g)
    kept = Mul(keep, cell)
    added = Mul(enter, news)
    next_cell = Add(kept, added)
    squashed = Tanh(next_cell)
    next_hidden = Mul(leave, squashed)
    head = Conv(next_hidden, head_weights)
    mask = LAST(head)
}"""


def make_bundle(folder, seed=0, last="Relu", gate_scale=0.3):
    random = np.random.default_rng(seed)
    model = onnx.parser.parse_model(_GRAPH.replace("LAST", last))
    for name, shape, scale in ("gate_weights", (16, 8, 3, 3), gate_scale), ("head_weights", (4, 4, 1, 1), 1):
        weights = random.normal(0, scale, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weights, name))
    manifest = {
        "kind": "toy",
        "inputs": list(SHAPES)[:3],
        "outputs": list(SHAPES)[3:],
        "state": {"hidden": "next_hidden", "cell": "next_cell"},
    }
    return bundles.save(folder, model.SerializeToString(), manifest)


class Loop:
    """Calling it runs one window and returns the mask."""

    def __init__(self, device, bundle, shapes=SHAPES):
        self.device, self._random = device, np.random.default_rng(1)
        with device.active():
            tensors = self.tensors = {
                name: device.buffer(shape, np.float32) for name, shape in shapes.items()
            }
            carry = [device.copy(tensors[name], tensors[source]) for name, source in bundle.state.items()]
            self._run = device.join({"network": [device.model(bundle, tensors)], "carry": carry})

    def __call__(self):
        image, mask = self.tensors["image"], self.tensors["mask"]
        image.host[...] = self._random.random(image.host.shape)
        with self.device.active():
            self.device.upload(image)
            self._run()
            self.device.download(mask)
            self.device.wait()
        return mask.host.copy()
