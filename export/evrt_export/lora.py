"""ConvLoRA: a low-rank update to the frozen kernel of any convolution, W = W0 + scale · ΔW.

The factors have loralib's layout. For a kernel of (Cout, Cin, k, k), A is (r·k, Cin·k), B is (Cout·k, r·k),
and ΔW is B·A reread row-major in the kernel's shape.
"""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from evrt.errors import InputError


class LowRank(nn.Module):
    """The update to one kernel. It is added to the kernel, so that training runs one convolution, not two."""

    def __init__(self, a: Tensor, b: Tensor, scale: float) -> None:
        super().__init__()
        self.a, self.b, self.scale = nn.Parameter(a.float().clone()), nn.Parameter(b.float().clone()), scale

    def forward(self, kernel: Tensor) -> Tensor:
        # Rounded to bfloat16, a small update would be lost in the kernel.
        with torch.autocast(kernel.device.type, enabled=False):
            return kernel + self.scale * (self.b @ self.a).view(kernel.shape)

    def fits(self, convolution: nn.Conv2d) -> bool:
        rows, columns = _product_shape(convolution)
        return self.a.ndim == 2 and self.a.shape[1] == columns and self.b.shape == (rows, len(self.a))


@dataclass
class Adapter:
    """What adaptation changes in a model. Once attached, training the model trains these tensors."""

    updates: dict[str, LowRank]
    """By the name of the convolution."""
    replaced: dict[str, Tensor] = field(default_factory=dict)
    """Tensors that are trained whole, such as the heads' biases, by their names in the model's state."""

    @property
    def size(self) -> int:
        factors = (factor for update in self.updates.values() for factor in update.parameters())
        return sum(tensor.numel() for tensor in (*factors, *self.replaced.values()))


def _product_shape(convolution: nn.Conv2d) -> tuple[int, int]:
    height, width = convolution.kernel_size
    return convolution.out_channels // convolution.groups * height, convolution.in_channels * width


def _convolution(model: nn.Module, name: str) -> nn.Conv2d:
    module = dict(model.named_modules()).get(name)
    if not isinstance(module, nn.Conv2d):
        raise InputError(
            f"The model has no convolution '{name}'. Use the model that the adapter was made for."
        )
    return module


def fingerprint(model: nn.Module) -> str:
    """A hash of the weights, which ties an adapter to the model that it was trained on."""
    digest = hashlib.sha256()
    for name, tensor in sorted(model.state_dict().items()):
        digest.update(name.encode() + tensor.cpu().float().numpy().tobytes())
    return digest.hexdigest()


def create(
    model: nn.Module, convolutions: Iterable[str], rank: int, alpha: float, whole: Iterable[str] = ()
) -> Adapter:
    """An adapter that changes nothing yet, for these convolutions and for the tensors named in `whole`."""
    updates = {}
    for name in convolutions:
        convolution = _convolution(model, name)
        rows, columns = _product_shape(convolution)
        inner, bound = rank * convolution.kernel_size[1], 1 / math.sqrt(columns)
        a = torch.empty(inner, columns).uniform_(-bound, bound)
        updates[name] = LowRank(a, torch.zeros(rows, inner), alpha / rank)
    return Adapter(updates, {name: model.state_dict()[name].clone() for name in whole})


def attach(model: nn.Module, adapter: Adapter) -> None:
    """Apply the adapter, unmerged, and freeze everything else."""
    state = model.state_dict(keep_vars=True)
    misfits = [name for name, update in adapter.updates.items() if not update.fits(_convolution(model, name))]
    misfits += [
        n for n, tensor in adapter.replaced.items() if n not in state or state[n].shape != tensor.shape
    ]
    if misfits:
        raise InputError(f"The adapter's '{misfits[0]}' does not fit. Use the model that it was made for.")
    model.requires_grad_(False)
    for name, tensor in adapter.replaced.items():
        state[name].data.copy_(tensor.detach())
        adapter.replaced[name] = state[name].requires_grad_(isinstance(state[name], nn.Parameter))
    for name, update in adapter.updates.items():
        convolution = _convolution(model, name)
        parametrize.register_parametrization(convolution, "weight", update.to(convolution.weight.device))


def merge(model: nn.Module) -> None:
    """Fold the attached updates into the kernels. The model is then a plain one, as fast as before."""
    for module in list(model.modules()):
        if parametrize.is_parametrized(module, "weight"):
            parametrize.remove_parametrizations(module, "weight")
    model.requires_grad_(True)
