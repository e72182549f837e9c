"""Checkpoints: one safetensors file, which is also the weights file of a bundle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from evrt import bundle
from evrt.errors import InputError
from evrt_export.model import Network, create_network

FORMAT_VERSION = 1
CHECKPOINT = "checkpoint.safetensors"
"""In a run's folder."""
_EXTRA = "extra/"


def checkpoint_bytes(
    network: Network, training: Mapping[str, Any], extra: Mapping[str, Tensor] | None = None
) -> bytes:
    """`training` says how it was trained. `extra` is what resuming needs beside the weights."""
    tensors = {**network.state_dict(), **{_EXTRA + name: tensor for name, tensor in (extra or {}).items()}}
    header = {"format_version": FORMAT_VERSION, "network": network.variant.name, "training": training}
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return bytes(safetensors.torch.save(plain, {"evrt": json.dumps(header)}))


def load_checkpoint(
    source: str | Path = bundle.DEFAULT_MODEL,
) -> tuple[Network, dict[str, Any], dict[str, Tensor]]:
    """The network, its `training` and its `extra`, from a checkpoint, a run's folder, or a bundle."""
    folder = bundle.locate(source)
    path = (
        folder / bundle.WEIGHTS
        if folder
        else Path(source) / CHECKPOINT
        if Path(source).is_dir()
        else Path(source)
    )
    if not path.is_file():
        raise InputError(f"There is no checkpoint at {path}. `evrt train` makes one.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            if "evrt_adapter" in file.metadata():
                raise InputError(f"{path} is an adapter, not a checkpoint. Give it as --lora.")
            header = json.loads(file.metadata()["evrt"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        newer = header["format_version"] > FORMAT_VERSION
        if not newer:
            network = create_network(header["network"])
            extra = {
                name.removeprefix(_EXTRA): tensors.pop(name)
                for name in list(tensors)
                if name.startswith(_EXTRA)
            }
            network.load_state_dict(tensors)
    except (safetensors.SafetensorError, KeyError, TypeError, RuntimeError, json.JSONDecodeError) as error:
        raise InputError(
            f"{path} is not a whole evrt checkpoint ({str(error).splitlines()[0]}).\n"
            "evrt reads the safetensors files of `evrt train`, and never a pickle."
        ) from error
    if newer:
        raise InputError(f"The checkpoint {path} comes from a newer evrt. Upgrade evrt.")
    return network.eval(), header["training"], extra
