"""Other projects' checkpoints, read without running any code that they hold."""

from pathlib import Path

import safetensors.torch
import torch

from evrt.errors import InputError


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    """The named tensors of a .safetensors file or of a state dict that `torch.save` wrote."""
    if not path.is_file():
        raise InputError(f"There is no checkpoint file {path}.")
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        weights = torch.load(path, map_location="cpu", weights_only=True)
        weights = weights.get("state_dict", weights.get("model", weights))
        return {name.removeprefix("module."): tensor for name, tensor in weights.items()}
    except Exception as error:  # A damaged file raises almost anything.
        raise InputError(
            f"{path} is not a plain state dict ({type(error).__name__}). Save its tensors as .safetensors."
        ) from error


def load_weights(model: torch.nn.Module, weights: dict[str, torch.Tensor], complaint: str) -> None:
    """Load weights that must fit the model exactly."""
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(complaint) from error
