"""An ownership network to a bundle."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from evrt import bundle
from evrt.errors import InputError
from evrt_export import adapters, lora
from evrt_export.checkpoint import checkpoint_bytes, load_checkpoint
from evrt_export.graph import export_graph
from evrt_export.model import Network


def export_checkpoint(
    checkpoint: str | Path, folder: Path, adapter_path: Path | None = None, alpha: float | None = None
) -> bundle.Bundle:
    """Write a checkpoint's bundle, with that adapter merged. `alpha` is for one that records none."""
    network, training, _ = load_checkpoint(checkpoint)
    bundle.check_folder(folder, "ownership")
    if adapter_path:
        source = bundle.locate(checkpoint) or Path(checkpoint)
        if folder.resolve() == source.resolve() or (folder / bundle.WEIGHTS).resolve() == source.resolve():
            raise InputError(f"{folder} holds the weights that the adapter needs. Choose another folder.")
        base = lora.fingerprint(network)
        adapter = adapters.load(adapter_path, network, base, alpha)
        lora.attach(network, adapter)
        lora.merge(network)
        merged = {"name": adapter_path.resolve().name, "base": base, "parameters": adapter.size}
        training = training | {"adapters": [*training.get("adapters", []), merged]}
    if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
        raise InputError(f"{checkpoint} holds weights that are not finite. Train again at a lower rate.")
    return export_ownership(network, training, folder)


def export_ownership(network: Network, training: Mapping[str, Any], folder: Path) -> bundle.Bundle:
    """Write a graph that takes any sensor size, and the weights to train on from."""
    encoding = network.encoding
    features = torch.zeros(1, encoding.channels, 128 // encoding.stride, 192 // encoding.stride)
    state = dict(zip(("hidden", "cell"), network.initial_state(features), strict=False))
    pairs = {name: f"next_{name}" for name in state}
    axes = {name: {2: "state_height", 3: "state_width"} for name in state}
    inputs, outputs = {"features": features, **state}, ["output", *pairs.values()]
    graph = export_graph(network, inputs, outputs, {"features": {2: "height", 3: "width"}, **axes})
    manifest = {
        "kind": "ownership",
        "network": network.variant.name,
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "encoding": network.variant.encoding,
        "inputs": list(inputs),
        "outputs": outputs,
        "state": pairs,
        "state_channels": network.state_channels,
        "state_stride": network.state_stride,
        "training": dict(training),
    }
    return bundle.save(folder, graph, manifest, checkpoint_bytes(network, training))
