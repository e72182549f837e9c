"""torchvision's RAFT as the saliency method's optical flow."""

from pathlib import Path

import torch
from torch import nn
from torchvision.models import optical_flow

from evrt import bundle
from evrt.errors import InputError, MissingError
from evrt_export.graph import export_graph
from evrt_export.weights import load_weights, read_weights


class FinalFlow(nn.Module):
    """From two RGB images of 0 to 255 to the flow between them, in pixels."""

    def __init__(self, raft: optical_flow.RAFT, iterations: int) -> None:
        super().__init__()
        self.raft, self.iterations = raft, iterations

    def forward(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        return self.raft(first / 127.5 - 1, second / 127.5 - 1, self.iterations)[-1]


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
    graph = export_graph(FinalFlow(raft, iterations), inputs, ["flow"], axes)
    manifest = {"kind": "raft", "inputs": list(inputs), "outputs": ["flow"], "iterations": iterations}
    return bundle.save(folder, graph, manifest)
