"""The FP16 and INT8 graphs, run in ONNX Runtime."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

from evrt.deploy import samples
from evrt.deploy.precision import fix_shapes, to_fp16, to_int8
from evrt.errors import InputError
from fake_cuda import toy
from reference.tensorrt_10_3 import refusals


def halved(text):
    model = to_fp16(onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 18]>' + text), [])
    onnx.checker.check_model(model, full_check=True)
    return model


def in_fp16(model):
    """The operators that give FP16, casts aside."""
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    halves = {
        one.name for one in graph.value_info if one.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    }
    return [node.op_type for node in graph.node if node.output[0] in halves and node.op_type != "Cast"]


@pytest.fixture
def bundle(tmp_path):
    return toy.make_bundle(tmp_path)


def test_the_cell_state_is_never_rounded(bundle):
    model = to_fp16(fix_shapes(bundle, toy.SHAPES), bundle.state.values())
    assert in_fp16(model) == ["Concat", "Conv", "Conv", "Relu"]
    # With zero inputs the forget gate is exactly a half, and these values have no FP16 form.
    cell = np.full(toy.SHAPES["cell"], 100_000.5, np.float32)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (found,) = session.run(["next_cell"], {"image": cell * 0, "hidden": cell * 0, "cell": cell})
    assert (found == 50_000.25).all()


def test_sampling_coordinates_and_norms_stay_in_fp32_with_what_leads_to_them():
    model = halved("""g (float[1,2,2,2] x) => (float[1,2,2,2] y)
        <float[2] s = {1, 1}, float[2,2] w = {1,2,3,4}> {
        step = MatMul(x, w)
        grid = Add(x, step)
        taken = GridSample(x, grid)
        mixed = MatMul(taken, w)
        residual = Add(mixed, taken)
        normed = LayerNormalization(residual, s)
        y = Tanh(normed)
    }""")
    assert in_fp16(model) == ["MatMul", "MatMul", "Tanh"]


def test_the_floor_under_a_divisor_does_not_round_to_zero():
    model = halved("""g (float[2] x) => (float[2] y) <float floor = {1e-12}> {
        length = Clip(x, floor)
        y = Div(x, length)
    }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    assert session.run(None, {"x": np.float32([0, 3])})[0].tolist() == [0, 1]


def test_scales_and_indices_keep_their_types_and_huge_weights_stay_finite():
    model = halved("""g (float[1,1,2,2] x) => (float[16] y)
        <float[4] scales = {1, 1, 2, 2}, int64[1] flat = {16}, float huge = {1e9}> {
        large = Resize(x, "", scales)
        row = Reshape(large, flat)
        y = Mul(row, huge)
    }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    assert session.run(None, {"x": np.zeros((1, 1, 2, 2), np.float32)})[0].tolist() == [0] * 16


def test_int8_has_the_form_that_tensorrt_takes(bundle):
    model = to_int8(fix_shapes(bundle, toy.SHAPES), samples.feeds(bundle, toy.SHAPES, None, 4))
    makers = {node.output[0]: node for node in model.graph.node}
    weights = {weight.name: onnx.numpy_helper.to_array(weight) for weight in model.graph.initializer}
    feeders = [makers[name] for node in model.graph.node if node.op_type == "Conv" for name in node.input]
    assert [node.op_type for node in feeders] == ["DequantizeLinear"] * 4
    assert all(
        weights[node.input[2]].dtype == np.int8 and not weights[node.input[2]].any() for node in feeders
    )
    assert makers["next_cell"].op_type == "Add"
    assert refusals(model) == []


def test_shapes_that_the_graph_does_not_take_are_refused(bundle):
    with pytest.raises(InputError, match="does not take"):
        fix_shapes(bundle, {**toy.SHAPES, "hidden": (1, 4, 5, 5)})


def test_the_list_of_operators_can_refuse():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 20]>
        g (float[2] x, int64[1] axes) => (int64[N,M] y) { wide = Unsqueeze(x, axes)  y = NonZero(wide) }""")
    assert refusals(model) == ["opset 20", "Unsqueeze with dynamic axes", "NonZero operator"]
