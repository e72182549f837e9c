"""Rewrites an ONNX graph for one set of shapes and one precision. TensorRT takes both from the graph."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from evrt.bundle import Bundle, Shapes
from evrt.errors import InputError

_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
"""Nearly all of a network's arithmetic."""
_SENSITIVE = ("GridSample", "GroupNormalization", "InstanceNormalization", "LayerNormalization", "Sqrt")
"""These and divisions by a variable stay in FP32, as does all that leads to them from the last product."""
_WIDE = ("Cast", "ConstantOfShape", "CumSum", "Exp", "Global", "Lp", "Pow", "Range", "Reduce")
"""Operators whose names begin so stay in FP32: their results can leave FP16's range, or state their type."""
_FP16_MAX = float(np.finfo(np.float16).max)


def fix_shapes(bundle: Bundle, shapes: Shapes) -> onnx.ModelProto:
    """The graph with constant shapes. Folding also removes the dynamic axes that TensorRT 10.3 refuses."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 4
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = f"{folder}/fixed.onnx"
        try:
            model = onnx.load_from_string(bundle.graph)
            del model.graph.value_info[:]
            for tensor in (*model.graph.input, *model.graph.output):
                if tensor.name in shapes:
                    kind = tensor.type.tensor_type.elem_type
                    tensor.type.CopyFrom(helper.make_tensor_type_proto(kind, shapes[tensor.name]))
            onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise InputError(f"The model in {bundle.folder} does not take {shapes}: {error}") from error
        model = onnx.load(options.optimized_model_filepath)
    return _with_used_opsets(model)


def to_fp16(model: onnx.ModelProto, state_outputs: Iterable[str]) -> onnx.ModelProto:
    """The graph in FP16, with FP32 inputs and outputs.

    The recurrent state, norm statistics and sampling coordinates stay in FP32 with the arithmetic before
    them. ONNX Runtime's converter rounds the tensors between the nodes that it is told to leave alone.
    """
    model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    weights = {weight.name: weight for weight in graph.initializer if weight.data_type == TensorProto.FLOAT}
    typed = (*graph.input, *graph.output, *graph.value_info)
    floats = {*weights, *(one.name for one in typed if one.type.tensor_type.elem_type == TensorProto.FLOAT)}
    precise = _precise_tensors(graph, state_outputs)
    forms = {(name, False): name for name in (*weights, *(tensor.name for tensor in graph.input))}
    nodes: list[onnx.NodeProto] = []

    def form(name: str, half: bool) -> str:
        """The tensor in FP16 or FP32, made if it does not exist yet."""
        if (name, half) not in forms:
            made = forms[name, half] = f"{name}/fp16" if half else name
            if name in weights:
                values = numpy_helper.to_array(weights[name]).clip(-_FP16_MAX, _FP16_MAX)
                graph.initializer.append(numpy_helper.from_array(np.asarray(values, np.float16), made))
            else:
                to = TensorProto.FLOAT16 if half else TensorProto.FLOAT
                nodes.append(helper.make_node("Cast", [forms[name, not half]], [made], f"{made}/cast", to=to))
        return forms[name, half]

    for node in graph.node:
        half = not node.op_type.startswith(_WIDE) and precise.isdisjoint(node.output)
        for index, name in enumerate(node.input):
            if name in floats:
                is_scale = node.op_type == "Resize" and index > 0
                node.input[index] = form(name, half and not is_scale)
        for index, name in enumerate(node.output):
            if name in floats:
                node.output[index] = forms[name, half] = f"{name}/fp16" if half else name
        nodes.append(node)
    for output in graph.output:
        if output.name in floats:
            form(output.name, False)
    used = {name for node in nodes for name in node.input}
    kept = [weight for weight in graph.initializer if weight.name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    return model


def _precise_tensors(graph: onnx.GraphProto, state_outputs: Iterable[str]) -> set[str]:
    wanted, precise = set(state_outputs), set[str]()
    constants = {weight.name for weight in graph.initializer}
    for node in reversed(graph.node):
        sensitive = node.op_type in _SENSITIVE or (node.op_type == "Div" and node.input[1] not in constants)
        if sensitive or (node.op_type not in _PRODUCTS and wanted.intersection(node.output)):
            precise.update(node.output)
            wanted.update(node.input)
    return precise - {""}


def to_int8(model: onnx.ModelProto, feeds: Iterable[dict[str, np.ndarray]]) -> onnx.ModelProto:
    """The graph with INT8 products, calibrated on `feeds`. All else, the cell state too, stays FP32."""
    from onnxruntime.quantization import quantize_static

    remaining = iter(feeds)
    reader = SimpleNamespace(get_next=lambda: next(remaining, None))
    # The one form that TensorRT takes: symmetric pairs of Quantize and Dequantize, and a float bias.
    form = {
        "ActivationSymmetric": True,
        "AddQDQPairToWeight": True,
        "DedicatedQDQPair": True,
        "MatMulConstBOnly": True,
        "OpTypesToExcludeOutputQuantization": list(_PRODUCTS),
        "QuantizeBias": False,
    }
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        logging.disable(logging.WARNING)  # It advises a pre-processing that `fix_shapes` has done.
        try:
            quantize_static(
                source, target, reader, op_types_to_quantize=_PRODUCTS, per_channel=True, extra_options=form
            )
        finally:
            logging.disable(logging.NOTSET)
        return _with_used_opsets(onnx.load(target))


def _with_used_opsets(model: onnx.ModelProto) -> onnx.ModelProto:
    """ONNX Runtime lists all of its own operator sets in a graph that it saves."""
    domains = {"", *(node.domain for node in model.graph.node)}
    for opset in [opset for opset in model.opset_import if opset.domain not in domains]:
        model.opset_import.remove(opset)
    return model
