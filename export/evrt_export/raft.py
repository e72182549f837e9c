"""torchvision's RAFT as the saliency method's optical flow."""

from pathlib import Path

import onnx
import torch
from torch import nn
from torchvision.models import optical_flow
from torchvision.models.optical_flow.raft import make_coords_grid, upsample_flow

from evrt import bundle
from evrt.errors import InputError, MissingError
from evrt_export.graph import export_graph
from evrt_export.weights import load_weights, read_weights

_STATE = {"hidden": "next_hidden", "coarse": "next_coarse"}


class OneUpdate(nn.Module):
    """RAFT with a single update, from two RGB images of 0 to 255 to the flow between them in pixels.

    It also gives the state before and after that update. Tracing all twenty would take minutes.
    """

    def __init__(self, raft: optical_flow.RAFT) -> None:
        super().__init__()
        self.raft = raft

    def forward(self, first: torch.Tensor, second: torch.Tensor) -> tuple[torch.Tensor, ...]:
        raft, images = self.raft, torch.cat([first, second]) / 127.5 - 1
        raft.corr_block.build_pyramid(*raft.feature_encoder(images).chunk(2))
        context, depth = raft.context_encoder(images[:1]), raft.update_block.hidden_state_size
        hidden, context = context[:, :depth].tanh(), context[:, depth:].relu()
        grid = make_coords_grid(1, *hidden.shape[2:])
        coarse = grid - grid  # Zeros that the exporter cannot merge with any others.
        matches = raft.corr_block.index_pyramid(grid + coarse)
        next_hidden, change = raft.update_block(hidden, context, matches, coarse)
        next_coarse = coarse + change
        mask = raft.mask_predictor(next_hidden) if raft.mask_predictor else None
        return upsample_flow(next_coarse, mask), hidden, coarse, next_hidden, next_coarse


def _unroll(graph: onnx.GraphProto, updates: int) -> None:
    """Repeat the nodes between the state and the next state, and leave the flow as the only output."""
    setup, following, changing = [], [], set(_STATE)
    for node in graph.node:
        if changing.isdisjoint(node.input):
            setup.append(node)
        else:
            following.append(node)
            changing.update(node.output)
    body: list[onnx.NodeProto] = []
    needed = set(_STATE.values())
    for node in reversed(following):
        if not needed.isdisjoint(node.output):
            body.insert(0, node)
            needed.update(node.input)
    nodes, state = list(setup), {name: name for name in _STATE}
    for update in range(1, updates + 1):
        last = update == updates
        names = {name: name if last else f"{name}/{update}" for name in changing} | state
        for node in following if last else body:
            copy = onnx.NodeProto(
                op_type=node.op_type, attribute=node.attribute, name=f"{node.name}/{update}"
            )
            copy.input.extend(names.get(name, name) for name in node.input)
            copy.output.extend(names[name] for name in node.output)
            nodes.append(copy)
        state = {name: names[source] for name, source in _STATE.items()}
    del graph.node[:], graph.output[1:]
    graph.node.extend(nodes)


def load_raft(weights: str, checkpoint: Path | None = None) -> optical_flow.RAFT:
    """The large or small RAFT that a local file holds, or else the large one with torchvision's weights."""
    if checkpoint:
        state = read_weights(checkpoint)
        large = any(name.startswith("mask_predictor.") for name in state)
        raft = optical_flow.raft_large() if large else optical_flow.raft_small()
        load_weights(raft, state, f"{checkpoint} does not hold torchvision's raft_large or raft_small.")
        return raft
    known = optical_flow.Raft_Large_Weights.__members__
    if weights not in known:
        raise InputError(f"torchvision has no RAFT weights '{weights}': choose {', '.join(known)}.")
    try:
        return optical_flow.raft_large(weights=known[weights], progress=False)
    except OSError as error:
        raise MissingError(
            f"RAFT's weights did not download from {known[weights].url} ({error}).\n"
            "Fetch that file elsewhere and run: evrt export raft --checkpoint FILE"
        ) from error


def export_network(raft: optical_flow.RAFT, folder: Path, iterations: int = 20) -> bundle.Bundle:
    """Write the bundle of a RAFT, with its updates unrolled."""
    inputs = dict.fromkeys(("first", "second"), torch.zeros(1, 3, 256, 320))
    axes = {name: {2: "height", 3: "width"} for name in inputs}
    outputs = ["flow", *_STATE, *_STATE.values()]
    model = onnx.load_from_string(export_graph(OneUpdate(raft), inputs, outputs, axes))
    _unroll(model.graph, iterations)
    manifest = {"kind": "raft", "inputs": list(inputs), "outputs": ["flow"], "iterations": iterations}
    return bundle.save(folder, model.SerializeToString(), manifest)
