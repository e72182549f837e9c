"""The training loop, for a whole network or for its adapters, on a CPU, a GPU or several under torchrun."""

import math
import os
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, distributed

from evrt_export.feed import Lanes
from evrt_export.losses import WEIGHTS, losses
from evrt_export.model import Network
from evrt_export.samples import Clip

_WARM_UP_STEPS = 100
_HELD_SHARE = 0.15


def training_device() -> torch.device:
    """This process's GPU if there is one. Under torchrun it also joins the other processes."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if "WORLD_SIZE" in os.environ and not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def rate_share(step: int, steps: int) -> float:
    """Warm up, hold, and fall to zero, steeply at first: in small batches a high rate is soon all noise."""
    fall = math.sqrt(max(step / steps - _HELD_SHARE, 0) / (1 - _HELD_SHARE))
    return min((step + 1) / min(_WARM_UP_STEPS, 1 + steps // 10), 1 - fall)


class Trainer:
    """Trains those of a network's parameters that require gradients.

    Convolution kernels take Muon, which learns more from each window than AdamW does; the rest take AdamW.
    """

    def __init__(self, network: Network, rate: float, weights: Mapping[str, float] = WEIGHTS) -> None:
        self.device = training_device()
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.rate, self.weights = rate, weights
        self._parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._kernels = [p for p in self._parameters if p.ndim == 4 and min(p.shape[:2]) >= 16]
        self._matrices = [_matrix(kernel.data) for kernel in self._kernels]
        others = [p for p in self._parameters if all(p is not kernel for kernel in self._kernels)]
        self.optimizers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=0)
        ]
        if self._matrices:
            muon = torch.optim.Muon(self._matrices, rate, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
            self.optimizers.append(muon)
        on_gpu = self.device.type == "cuda"
        self._bfloat16 = torch.cuda.is_bf16_supported() if on_gpu else torch.cpu._is_avx512_bf16_supported()

    def step(self, feed: Sequence[Lanes], step: int, steps: int) -> dict[str, float]:
        """Take step number `step` of `steps`, and return its losses."""
        lanes = feed[step % len(feed)]
        batch, keep = lanes.advance()
        batch = Clip(*(tensor.to(self.device) for tensor in batch))
        features = batch.features if self._bfloat16 else batch.features.float()
        state = lanes.state or self.network.initial_state(features[0])
        keep = keep.to(self.device)[:, None, None, None]
        state = tuple((part * keep).contiguous(memory_format=torch.channels_last) for part in state)
        outputs, coarse = [], []
        self.network.train()
        with torch.autocast(self.device.type, torch.bfloat16, self._bfloat16):
            for window in features:
                fine, rough, state = self.network.step(
                    window.contiguous(memory_format=torch.channels_last), state
                )
                outputs.append(fine)
                coarse.append(rough)
        lanes.state = tuple(part.detach() for part in state)
        parts = losses(torch.cat(outputs), torch.cat(coarse), batch)
        self.network.zero_grad()
        torch.stack([self.weights[name] * loss for name, loss in parts.items()]).sum().backward()
        self._update(self.rate * rate_share(step, steps))
        return {name: loss.item() for name, loss in parts.items()}

    def _update(self, rate: float) -> None:
        if distributed.is_initialized():
            for parameter in self._parameters:
                if parameter.grad is not None:
                    distributed.all_reduce(parameter.grad)
                    parameter.grad /= distributed.get_world_size()
        if not torch.nn.utils.clip_grad_norm_(self._parameters, 1.0).isfinite():
            return
        for kernel, matrix in zip(self._kernels, self._matrices, strict=True):
            matrix.grad = None if kernel.grad is None else _matrix(kernel.grad)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()


def _matrix(kernel: Tensor) -> Tensor:
    """A channels-last kernel as a matrix in the same memory."""
    return kernel.permute(0, 2, 3, 1).flatten(1)
