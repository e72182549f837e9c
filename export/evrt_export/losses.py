"""What training minimises: the paper's mask and ownership losses, and two on the events themselves."""

import torch
from torch import Tensor
from torch.nn import functional

from evrt_export.samples import Clip

WEIGHTS = {"events": 1.0, "overlap": 0.5, "mask": 1.0, "ownership": 1.0, "borders": 0.25, "velocity": 0.6}
_COARSE = 0.5  # The paper's weight for its coarser heads.
_NEAR_BORDER = 10.0  # And for the field within 10 px of a border.


def _at_events(maps: Tensor, places: Tensor) -> Tensor:
    grid = places[:, None, :, :2]
    return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)[:, :, 0]


def event_logits(output: Tensor, places: Tensor) -> Tensor:
    """Each event's logit, read from the output as kernels/ops/labels.cpp reads it."""
    start, end = _at_events(functional.pixel_shuffle(output[:, :8], 2), places).unbind(1)
    return torch.lerp(start, end, places[..., 2])


def _mask_loss(logits: Tensor, truth: Tensor) -> Tensor:
    known = (~truth.isnan()).float()
    return functional.binary_cross_entropy_with_logits(logits, truth.nan_to_num(), known)


def _field_loss(field: Tensor, truth: Tensor) -> Tensor:
    weight = ~truth.isnan() * torch.where(truth > -0.99, 1, 1 / _NEAR_BORDER)
    return (weight * (field - truth.nan_to_num()) ** 2).sum() / (weight.sum() + 0.01 * weight.numel())


def _border_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Only cells on or near a border between objects are counted, so that few of them still teach much."""
    meet, front = truth.unbind(1)
    wrong = functional.binary_cross_entropy_with_logits(logits, truth.nan_to_num(), reduction="none")
    near = ~front.isnan()
    total = wrong[:, 0] * ~meet.isnan() * (1 + meet.nan_to_num()) + wrong[:, 1] * near
    return total.sum() / (near.sum() + 0.004 * near.numel())


def losses(output: Tensor, coarse: Tensor, batch: Clip) -> dict[str, Tensor]:
    """Each loss, before WEIGHTS. Outputs have one axis for the batch's windows and clips together."""
    windows, clips = batch.moving.shape[:2]
    places, moving, weights, velocities, mask, field, borders = (
        part.flatten(0, 1).float() for part in batch[1:]
    )
    output, coarse = output.float().contiguous(), coarse.float()

    # Every clip counts alike, however many events it has, and within it every event does.
    totals = weights.view(windows, clips, -1).sum((0, 2)).repeat(windows)[:, None]
    shares = weights / (totals + 100)
    logits = event_logits(output, places)
    events = functional.binary_cross_entropy_with_logits(logits, moving, shares, reduction="sum") / clips

    # One minus a soft IoU, without which a small object would hardly matter.
    chance = logits.sigmoid()
    wrong, either = (
        (shares * part).view(windows, clips, -1).sum((0, 2))
        for part in ((chance - moving).abs(), torch.maximum(chance, moving))
    )
    overlap = (wrong / (either + 0.03)).mean()

    error = _at_events(output[:, 9:11], places).transpose(1, 2) - velocities.nan_to_num()
    velocity = (((error**2).sum(2) + 0.01).sqrt() * ~velocities[..., 0].isnan()).mean()

    end = functional.pixel_shuffle(output[:, 4:8], 2)[:, 0]
    coarse_mask, coarse_field = functional.avg_pool2d(mask, 4), functional.avg_pool2d(field, 2)
    return {
        "events": events,
        "overlap": overlap,
        "mask": _mask_loss(end, mask) + _COARSE * _mask_loss(coarse[:, 0], coarse_mask),
        "ownership": _field_loss(output[:, 8], field) + _COARSE * _field_loss(coarse[:, 1], coarse_field),
        "borders": _border_loss(output[:, 11:], borders),
        "velocity": velocity,
    }
