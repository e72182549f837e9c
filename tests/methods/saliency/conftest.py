import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from evrt import bundle
from evrt.errors import MissingError


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    """Stands in for DINO, and costs nothing: a patch's feature is its mean colour."""
    nodes = [
        helper.make_node("AveragePool", ["image"], ["mean"], kernel_shape=[16, 16], strides=[16, 16]),
        helper.make_node("Sub", ["mean", "light"], ["centred"]),
        helper.make_node("Reshape", ["centred", "shape"], ["planes"]),
        helper.make_node("Transpose", ["planes"], ["rows"]),
        helper.make_node("LpNormalization", ["rows"], ["keys"]),
        helper.make_node("Identity", ["keys"], ["tokens"]),
    ]
    constants = [
        numpy_helper.from_array(np.array(230.5, np.float32), "light"),
        numpy_helper.from_array(np.array([3, -1]), "shape"),
    ]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, "height", "width"])
    names = ["keys", "tokens"]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["patches", 3]) for name in names]
    graph = helper.make_graph(nodes, "colours", [image], outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    manifest = {"kind": "dino", "inputs": ["image"], "outputs": names, "patch": 16, "depth": 3}
    return bundle.save(tmp_path_factory.mktemp("colours"), model.SerializeToString(), manifest).folder


@pytest.fixture(scope="session")
def vit():
    """The paper's backbone, from Hugging Face."""
    exporter = pytest.importorskip("evrt_export.dino", reason="needs the export extra")
    try:
        return exporter.load_vit()
    except MissingError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def dino(vit, tmp_path_factory):
    from evrt_export.dino import PatchFeatures, export_vit

    return export_vit(PatchFeatures(vit), tmp_path_factory.mktemp("dino"))
