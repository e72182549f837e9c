"""The ownership networks.

Each takes a window's features and its recurrent state, and gives for each cell of 4 × 4 canvas px:

    0-3, 4-7  the logit of "moving" at the window's start and at its end, for the cell's 2 × 2 quarters
    8         the ownership field, over 10
    9, 10     the velocity against the background's (see `samples.squash_velocity`)
    11        the logit that a border between two moving objects runs through the cell
    12        near such a border, the logit that this side owns it
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from evrt.errors import InputError
from evrt.methods.ownership.inputs import ENCODINGS
from evrt.methods.ownership.method import OUTPUT_PLANES

State = tuple[Tensor, ...]


def _conv(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1, gain: float = 1
) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, size, stride, dilation * (size // 2), dilation)
    nn.init.normal_(conv.weight, std=gain * (2 / (inputs * size * size)) ** 0.5)
    assert conv.bias is not None
    nn.init.zeros_(conv.bias)
    return conv


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)


class ConvLSTM(nn.Module):
    """The gates of a ConvLSTM. The input gate is tied to the forget gate, which holds the cell within ±1
    for ever: it cannot drift over an hour, overflow FP16 or outgrow an INT8 range."""

    def __init__(self, inputs: int, width: int, size: int) -> None:
        super().__init__()
        self.forget, self.candidate, self.output = (_conv(inputs, width, size, gain=0.5) for _ in range(3))
        assert self.forget.bias is not None
        nn.init.uniform_(self.forget.bias, 0, 3)

    def forward(self, x: Tensor, cell: Tensor) -> State:
        candidate = self.candidate(x).tanh()
        cell = candidate + self.forget(x).sigmoid() * (cell - candidate)
        return self.output(x).sigmoid() * cell, cell


class Network(nn.Module):
    """What the family shares. `adapted` names the layers that ConvLoRA adapts."""

    adapted: tuple[str, ...]
    state_channels: int
    state_stride: int
    """In canvas px."""

    def __init__(self, variant: "Variant") -> None:
        super().__init__()
        self.variant = variant
        self.encoding = ENCODINGS[variant.encoding]

    def initial_state(self, features: Tensor) -> State:
        batch, _, height, width = features.shape
        shrink = self.state_stride // self.encoding.stride
        shape = batch, self.state_channels, height // shrink, width // shrink
        return tuple(features.new_zeros(shape) for _ in range(2 * self.variant.recurrent))

    def step(self, features: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        """The output, a mask logit and field at half its resolution for training, and the next state."""
        raise NotImplementedError

    def forward(self, features: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        output, _, state = self.step(features, state)
        return output, *state


class SmallNetwork(Network):
    """A U-Net sized for a CPU. Its whole core lies inside the recurrence: the last hidden state joins the
    encoder, and the gates see the result with all its context. Widths fill whole AVX-512 vectors."""

    adapted = ("lift8", "decode8", "lift4", "decode4", "head")
    state_channels, state_stride = 32, 8

    def __init__(self, variant: "Variant") -> None:
        super().__init__(variant)
        fine, middle, coarse, memory = 32, 48, 64, self.state_channels
        self.stem, self.encode4 = _conv(self.encoding.channels, fine, 1), _conv(fine, fine)
        self.down8, self.encode8 = _conv(fine, middle, stride=2), _conv(middle, middle, gain=0.4)
        self.down16 = _conv(middle, coarse, stride=2)
        self.context = nn.ModuleList(_conv(coarse, coarse, dilation=d, gain=0.4) for d in (1, 2, 4))
        self.scene = _conv(2 * coarse, coarse, 1, gain=0.1)
        self.lift8, self.decode8 = _conv(coarse, middle, 1, gain=0.5), _conv(middle, middle)
        self.lift4, self.decode4 = _conv(middle, fine, 1, gain=0.5), _conv(fine, fine)
        self.head, self.coarse_head = _conv(fine, OUTPUT_PLANES, 1, gain=0.1), _conv(middle, 2, 1, gain=0.1)
        if variant.recurrent:
            self.recall, self.lift_memory = _conv(memory, middle, gain=0.5), _conv(memory, fine, 1, gain=0.5)
            self.lstm = ConvLSTM(middle, memory, 1)

    def step(self, features: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        fine = self.encode4(self.stem(features).relu_()).relu_()
        middle = self.down8(fine)
        middle = (middle + self.recall(state[0]) if state else middle).relu_()
        middle = (self.encode8(middle) + middle).relu_()
        coarse = self.down16(middle).relu_()
        for number, layer in enumerate(self.context):
            coarse = (layer(coarse) + coarse).relu_()
            if number == 0:
                pooled = coarse.mean((2, 3), keepdim=True), coarse.amax((2, 3), keepdim=True)
                # ONNX Runtime takes ten times as long to broadcast this in a sum.
                coarse = coarse + functional.interpolate(self.scene(torch.cat(pooled, 1)), coarse.shape[2:])
        middle = self.decode8((_doubled(self.lift8(coarse)) + middle).relu_()).relu_()
        lifted = self.lift4(middle)
        if state:
            state = self.lstm(middle, state[1])
            lifted = lifted + self.lift_memory(state[0])
        fine = self.decode4((_doubled(lifted) + fine).relu_()).relu_()
        return self.head(fine), self.coarse_head(middle), state


def _norm(channels: int) -> nn.GroupNorm:
    return nn.GroupNorm(8, channels)


def _block(inputs: int, outputs: int) -> nn.Sequential:
    first, second = _conv(inputs, outputs), _conv(outputs, outputs)
    return nn.Sequential(first, _norm(outputs), nn.ReLU(), second, _norm(outputs), nn.ReLU())


class PaperNetwork(Network):
    """The paper's size: a MobileNetV3-Large encoder with GroupNorm, projections round one ConvLSTM, and a
    U-Net decoder. The paper does not give its widths; these add up to its 16.8 M parameters."""

    adapted = ("project_in", "project_out", "decoder", "head")
    state_channels, state_stride = 448, 32

    def __init__(self, variant: "Variant") -> None:
        import timm

        super().__init__(variant)
        self.encoder = timm.create_model(
            "mobilenetv3_large_100",
            features_only=True,
            out_indices=(1, 2, 3, 4),
            in_chans=self.encoding.channels,
        )
        # timm builds this family with BatchNorm only, each one joined to its activation.
        for name, module in list(self.encoder.named_modules()):
            if isinstance(module, nn.BatchNorm2d):
                act = getattr(module, "act", nn.Identity())
                self.encoder.set_submodule(name, nn.Sequential(_norm(module.num_features), act))
        memory, widths = self.state_channels, (320, 256, 128, 64)
        self.project_in, self.project_out = _conv(960, memory, 1), _conv(memory, widths[0], 1)
        if variant.recurrent:
            self.lstm = ConvLSTM(2 * memory, memory, 3)
        self.decoder = nn.ModuleList(
            _block(widths[level] + skip, widths[level + 1]) for level, skip in enumerate((112, 40, 24))
        )
        self.head, self.coarse_head = (
            _conv(widths[3], OUTPUT_PLANES, 1, gain=0.1),
            _conv(widths[2], 2, 1, gain=0.1),
        )

    def step(self, features: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        *skips, x = self.encoder(features)
        x = self.project_in(x).relu()
        if state:
            state = self.lstm(torch.cat([x, state[0]], 1), state[1])
            x = state[0]
        levels = [self.project_out(x).relu()]
        for block, skip in zip(self.decoder, reversed(skips), strict=True):
            levels.append(block(torch.cat([_doubled(levels[-1]), skip], 1)))
        return self.head(levels[-1]), self.coarse_head(levels[-2]), state


@dataclass(frozen=True)
class Variant:
    name: str
    network: type[Network]
    encoding: str
    recurrent: bool = True


VARIANTS = {
    variant.name: variant
    for variant in (
        Variant("small", SmallNetwork, "motion"),
        Variant("small-single-frame", SmallNetwork, "motion", recurrent=False),
        Variant("small-uncompensated", SmallNetwork, "motion-uncompensated"),
        Variant("paper", PaperNetwork, "surface"),
        Variant("paper-single-frame", PaperNetwork, "two-surfaces", recurrent=False),
    )
}


def find_variant(name: str) -> Variant:
    if name not in VARIANTS:
        raise InputError(f"Unknown network '{name}': choose from {', '.join(VARIANTS)}.")
    return VARIANTS[name]


def create_network(name: str) -> Network:
    """A member of the family, with random weights."""
    variant = find_variant(name)
    return variant.network(variant)
