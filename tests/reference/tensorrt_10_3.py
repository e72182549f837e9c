"""What TensorRT 10.3 (JetPack 6) parses. A build with the much newer TensorRT-RTX does not prove that."""

OPSET = 18

# A safe part of the parser's operators: all of these were there by TensorRT 8.6.
OPERATORS = set(
    """
    Abs Add And ArgMax ArgMin Atan AveragePool BatchNormalization Cast Ceil Clip Concat Constant
    ConstantOfShape Conv ConvTranspose Cos CumSum DepthToSpace DequantizeLinear Div Einsum Elu Equal Erf Exp
    Expand Flatten Floor Gather GatherElements GatherND Gemm GlobalAveragePool GlobalMaxPool Greater
    GreaterOrEqual GridSample HardSigmoid HardSwish Identity InstanceNormalization LayerNormalization
    LeakyRelu Less LessOrEqual Log MatMul Max MaxPool Mean Min Mod Mul Neg Not Or PRelu Pad Pow
    QuantizeLinear Range Reciprocal ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu
    Reshape Resize Round Shape Sigmoid Sign Sin Slice Softmax Softplus SpaceToDepth Split Sqrt Squeeze Sub
    Sum Tanh Tile Transpose Unsqueeze Where
    """.split()  # noqa: SIM905
)


def refusals(model):
    """Why TensorRT 10.3 would not parse this ONNX model; empty if it would."""
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    found = [] if opsets.get("") == OPSET else [f"opset {opsets.get('')}"]
    constants = {weight.name for weight in model.graph.initializer}
    constants |= {node.output[0] for node in model.graph.node if node.op_type == "Constant"}
    for node in model.graph.node:
        kind, given = node.op_type, [*node.input, "", "", ""]
        if node.domain or kind not in OPERATORS:
            found.append(f"{kind} operator")
        elif kind == "Pad" and given[3]:
            found.append("Pad with axes")
        elif kind.startswith(("Squeeze", "Unsqueeze", "Reduce")) and given[1] not in {"", *constants}:
            found.append(f"{kind} with dynamic axes")
        elif kind == "Resize" and any(one.name == "antialias" and one.i for one in node.attribute):
            found.append("antialiased Resize")
    return found
