"""A PyTorch module to the ONNX graph of a bundle."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

OPSET = 18  # The newest that TensorRT 10.3, in JetPack 6, parses in full.


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about PyTorch's own internals, on which a user cannot act."""
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(disabled)


def export_graph(
    module: torch.nn.Module,
    inputs: Mapping[str, torch.Tensor],
    outputs: Sequence[str],
    dynamic_axes: Mapping[str, Mapping[int, str]] | None = None,
) -> bytes:
    """The module in evaluation mode as a checked graph, for `evrt.bundle.save`.

    `inputs` names an example of each positional argument of `forward`, in order, and `outputs` names what it
    returns. `dynamic_axes` gives an input's free axes, as in {"image": {2: "height", 3: "width"}}. An example
    must be longer than 1 along a free axis, at every scale of the network, or PyTorch fixes that axis.
    """
    # The exporter takes two examples that are one tensor, such as a pair of zero states, for one input.
    examples = tuple(example.clone() for example in inputs.values())
    shapes = torch.export.ShapesCollection()
    for name, example in zip(inputs, examples, strict=True):
        shapes[example] = dict.fromkeys((dynamic_axes or {}).get(name, {}), torch.export.Dim.DYNAMIC)
    with _quiet(), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            examples,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=shapes.dynamic_shapes(module, examples) if dynamic_axes else None,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    # Each node comes with its stack trace, which names this machine's folders.
    ClearMetadataAndDocStringPass()(program.model)
    model = program.model_proto
    graph = model.graph
    del graph.value_info[:]
    for tensor in (*graph.input, *graph.output, *graph.initializer):
        del tensor.metadata_props[:]
    for tensor in graph.input:
        for axis, name in (dynamic_axes or {}).get(tensor.name, {}).items():
            tensor.type.tensor_type.shape.dim[axis].dim_param = name
    # The exporter's formulas for the outputs' sizes are in its own symbols; the inputs settle those sizes.
    for tensor in graph.output:
        for axis, dimension in enumerate(tensor.type.tensor_type.shape.dim):
            if dimension.dim_param:
                dimension.dim_param = f"{tensor.name}_{axis}"
    onnx.checker.check_model(model, full_check=True)
    return bytes(model.SerializeToString())
