import numpy as np
import onnx
import onnxruntime
import pytest

torch = pytest.importorskip("torch")

from evrt_export.graph import export_graph  # noqa: E402


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.down = torch.nn.Conv2d(2, 4, 3, stride=2, padding=1)

    def forward(self, image, *state):
        hidden = self.down(image) + state[0] - 2 * state[1]
        return torch.nn.functional.interpolate(hidden, scale_factor=2), hidden


def test_a_graph_runs_at_other_sizes_and_says_nothing_of_this_machine(capfd):
    module, zero = Recurrent(), torch.zeros(1, 4, 8, 12)
    inputs = {"image": torch.zeros(1, 2, 16, 24), "a": zero, "b": zero}
    half = {2: "half_height", 3: "half_width"}
    graph = export_graph(
        module, inputs, ["mask", "next"], {"image": {2: "height", 3: "width"}, "a": half, "b": half}
    )

    assert capfd.readouterr() == ("", "")
    assert b".py" not in graph
    assert {opset.domain: opset.version for opset in onnx.load_from_string(graph).opset_import} == {"": 18}
    session = onnxruntime.InferenceSession(graph)
    assert session.get_inputs()[0].shape == [1, 2, "height", "width"]
    tensors = torch.randn(1, 2, 40, 10), torch.randn(1, 4, 20, 5), torch.randn(1, 4, 20, 5)
    results = session.run(["mask", "next"], {n: t.numpy() for n, t in zip(inputs, tensors, strict=True)})
    for result, expected in zip(results, module(*tensors), strict=True):
        np.testing.assert_allclose(result, expected.detach(), atol=1e-5)
