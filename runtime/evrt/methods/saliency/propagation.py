"""Dynamic mask refinement: carries the steadiest mask of a run of frames to the others, by DINO's tokens."""

from itertools import groupby

import numpy as np

from evrt.device import Buffer, Device
from evrt.methods.saliency.kernels import get, put, run

_SCORING_HISTORY, _HISTORY = 3, 10


class MaskPropagation:
    """Works on the frames of one store of tokens, (frames, rows, columns, depth), which bounds its memory."""

    def __init__(self, device: Device, tokens: Buffer) -> None:
        self._device, self._tokens = device, tokens
        self._labels = device.buffer(tokens.host.shape[:3], np.float32)
        self._context = device.buffer(_HISTORY + 1, np.int32)
        self._result = device.buffer(tokens.host.shape[1:3], np.float32)

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        """Soft masks from masks of 0 and 1, both (frames, rows, columns), for the store's first frames."""
        count = len(masks)
        labels = np.zeros_like(self._labels.host)
        labels[:count] = refined = masks.astype(np.float32)
        errors = np.zeros(count)
        for frame in range(1, count):
            context = [0, *range(max(1, frame - _SCORING_HISTORY), frame)]
            errors[frame] = _disagreement(self.carry(labels, context, frame), refined[frame])
        mean = errors[1:].mean() if count > 1 else 0
        key = _key_frame((errors <= mean) & masks.any((1, 2)))
        if key is None:
            return refined
        for frames in range(key + 1, count), range(key - 1, -1, -1):
            for done, frame in enumerate(frames):
                carried = self.carry(labels, [key, *frames[:done][-_HISTORY:]], frame)
                agrees = _disagreement(carried, labels[frame]) < mean
                labels[frame] = (carried + labels[frame]) / 2 if agrees else carried
                refined[frame] = carried
        return refined

    def carry(self, labels: np.ndarray, context: list[int], target: int) -> np.ndarray:
        """The target frame's soft mask, from the labels of the context frames."""
        device, (_, rows, columns, depth) = self._device, self._tokens.host.shape
        put(device, self._labels, labels)
        put(device, self._context, np.resize(context, _HISTORY + 1))
        sources = self._tokens, self._labels, self._context, len(context)
        run(device, "propagate_labels", *sources, target, columns, rows, depth, self._result)
        return get(device, self._result)


def _disagreement(carried: np.ndarray, mask: np.ndarray) -> float:
    return float(np.abs(carried - mask).sum() / ((carried.sum() + mask.sum()) / 2 + 1e-6))


def _key_frame(steady: np.ndarray) -> int | None:
    """The middle of the longest run of steady frames."""
    runs = [list(frames) for good, frames in groupby(range(len(steady)), steady.__getitem__) if good]
    longest = max(runs, key=len, default=None)
    return longest[len(longest) // 2] if longest else None
