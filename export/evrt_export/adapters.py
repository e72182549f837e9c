"""Adapter files: evrt's own, and those that loralib and peft write."""

import json
import math
import pickle
import re
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from evrt.errors import InputError
from evrt_export.lora import Adapter, LowRank

FORMAT_VERSION = 1
_PEFT_CONFIG = "adapter_config.json"
_DAMAGE = (OSError, EOFError, ValueError, KeyError, TypeError, AttributeError, IndexError, RuntimeError)

Tensors = dict[str, Tensor]


def serialise(adapter: Adapter, base: str, report: dict[str, Any]) -> bytes:
    """A safetensors file with loralib's names. `base` is the fingerprint of the model before adaptation."""
    tensors = dict(adapter.replaced)
    for name, update in adapter.updates.items():
        tensors |= {f"{name}.lora_A": update.a, f"{name}.lora_B": update.b}
    scales = {name: update.scale for name, update in adapter.updates.items()}
    header = {"format_version": FORMAT_VERSION, "base": base, "scales": scales, "report": report}
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(tensors, {"evrt_adapter": json.dumps(header)})


def load(path: Path, model: nn.Module, base: str, alpha: float | None = None) -> Adapter:
    """Read an adapter for this model, whose fingerprint is `base`.

    `path` is a file of evrt's, a loralib state, or a peft folder or the weights in it. `alpha` serves a file
    that does not record it.
    """
    if path.is_dir():
        path = max(path.glob("adapter_model.*"), default=path / "adapter_model.safetensors")
    if not path.is_file():
        raise InputError(f"No adapter at {path}. Give a file from `evrt adapt` or loralib, or a peft folder.")
    try:
        tensors, header = _read(path)
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("it holds numbers that are not finite")
        if header:
            return _from_evrt(tensors, header, base)
        if any(name.endswith(".lora_A") for name in tensors):
            return _from_loralib(tensors, model.state_dict(), alpha)
        if any(".lora_A." in name for name in tensors):
            return _from_peft(tensors, model.state_dict(), path.with_name(_PEFT_CONFIG), alpha)
        raise ValueError("it holds no lora_A. A whole model goes in --checkpoint.")
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is not a file of plain tensors, and evrt runs no pickles. Save the state_dict alone."
        ) from error
    except (*_DAMAGE, safetensors.SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"Cannot use {path} as an adapter: {cause}") from error


def _read(path: Path) -> tuple[Tensors, dict[str, Any]]:
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    if not is_safetensors:
        return dict(torch.load(path, map_location="cpu", weights_only=True)), {}
    with safetensors.safe_open(path, "pt") as file:
        return file.get_tensors(), json.loads((file.metadata() or {}).get("evrt_adapter", "{}"))


def _factors(tensors: Tensors) -> dict[str, tuple[Tensor, Tensor]]:
    """Take each convolution's A and B out of `tensors`."""
    names = [name.removesuffix(".lora_A") for name in tensors if name.endswith(".lora_A")]
    return {name: (tensors.pop(f"{name}.lora_A"), tensors.pop(f"{name}.lora_B")) for name in names}


def _changed(tensors: Tensors, state: Tensors) -> Tensors:
    return {name: new for name, new in tensors.items() if name not in state or not new.equal(state[name])}


def _given(alpha: float | None) -> float:
    if alpha is None:
        raise ValueError("it does not record its alpha. Give the one it was trained with, as --lora-alpha.")
    return alpha


def _from_evrt(tensors: Tensors, header: dict[str, Any], base: str) -> Adapter:
    if header["format_version"] > FORMAT_VERSION:
        raise ValueError("it comes from a newer evrt. Upgrade evrt.")
    if header["base"] != base:
        raise ValueError("it was trained on other weights. Name those with --checkpoint, or adapt again.")
    updates = {
        name: LowRank(*pair, float(header["scales"][name])) for name, pair in _factors(tensors).items()
    }
    return Adapter(updates, tensors)


def _from_loralib(tensors: Tensors, state: Tensors, alpha: float | None) -> Adapter:
    updates = {}
    for name, (a, b) in _factors(tensors).items():
        kernel = state.get(f"{name}.weight")
        if kernel is None or kernel.ndim != 4 or kernel.numel() != len(b) * a.shape[1]:
            raise ValueError(f"its '{name}' fits no convolution. Use the model that it was made for.")
        # loralib wraps the convolution as `conv`, and some versions list its tensors a second time.
        for part in ("weight", "bias"):
            if f"{name}.conv.{part}" in tensors:
                tensors[f"{name}.{part}"] = tensors.pop(f"{name}.conv.{part}")
        scale = _merged_scale(tensors.pop(f"{name}.weight", kernel) - kernel, b.float() @ a.float(), name)
        updates[name] = LowRank(a, b, scale or _given(alpha) / (len(a) // kernel.shape[3]))
    return Adapter(updates, _changed(tensors, state))


def _merged_scale(difference: Tensor, product: Tensor, name: str) -> float | None:
    """The scale at which a saved kernel already holds its update, as it does after loralib's `eval()`.

    The update always goes on to the model's own kernel, so it is never added twice.
    """
    rounding = 1e-5  # loralib's `train()` subtracts the update again, which does not restore every bit.
    difference, product = difference.flatten().double(), product.flatten().double()
    if difference.abs().max() <= rounding:
        return None
    scale = float(difference @ product / (product @ product))
    if not (difference - scale * product).abs().max() <= rounding:
        raise ValueError(f"its '{name}' was trained on other weights. Name those with --checkpoint.")
    return scale


def _from_peft(tensors: Tensors, state: Tensors, config_path: Path, alpha: float | None) -> Adapter:
    config = json.loads(config_path.read_bytes()) if config_path.exists() else {}
    alpha = config.get("lora_alpha", alpha)
    # DoRA rescales the kernel, and PiSSA, OLoRA and their like move part of it into the factors.
    if config.get("use_dora") or config.get("init_lora_weights", True) not in (True, False, "gaussian"):
        raise ValueError("it is a variant of LoRA that changes the base kernels. Merge it with peft.")
    wrappers = r"^base_model\.model\.|\.base_layer|(?<=\.lora_[AB])(\.default)?\.weight$"
    tensors = {re.sub(wrappers, "", name): tensor for name, tensor in tensors.items()}
    updates = {}
    for name, (a, b) in _factors(tensors).items():
        rank, _, height, _ = a.shape
        patterns = config.get("alpha_pattern") or {}
        own = (value for pattern, value in patterns.items() if re.fullmatch(rf"(.*\.)?({pattern})", name))
        scale = next(own, _given(alpha)) / (math.sqrt(rank) if config.get("use_rslora") else rank)
        # loralib's layout cuts each row of peft's product into k rows. So does this, at the same rank.
        b = torch.kron(b.flatten(1).float().contiguous(), torch.eye(height))
        updates[name] = LowRank(a.reshape(rank * height, -1), b, scale)
    return Adapter(updates, _changed(tensors, state))
