"""Shapes on a grid of cells, for the decisions that the host makes between kernels."""

import numpy as np

Box = tuple[slice, slice]
EVERYWHERE = slice(None), slice(None)


def bounds(mask: np.ndarray, margin: int) -> Box:
    """The rows and columns that hold a mask, with a margin."""
    rows, columns = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
    if not len(rows):
        return slice(0, 1), slice(0, 1)
    return slice(max(rows[0] - margin, 0), rows[-1] + margin + 1), slice(
        max(columns[0] - margin, 0), columns[-1] + margin + 1
    )


def grow(mask: np.ndarray, radius: int) -> np.ndarray:
    """Dilation by a square."""
    for _ in range(2):
        source, mask = mask, mask.copy()
        for shift in range(1, radius + 1):
            mask[shift:] |= source[:-shift]
            mask[:-shift] |= source[shift:]
        mask = mask.T
    return mask


def close(mask: np.ndarray, radius: int) -> np.ndarray:
    """Bridges gaps of up to twice the radius, and fills holes."""
    box, closed = bounds(mask, 0), np.zeros_like(mask)
    outside = regions(~grow(np.pad(mask[box], radius + 1), radius)) == 1
    closed[box] = ~grow(outside, radius)[radius + 1 : -radius - 1, radius + 1 : -radius - 1]
    return closed


def tile_sums(values: np.ndarray, side: int) -> np.ndarray:
    """The sum over each square of `side` cells."""
    for axis, length in enumerate(values.shape):
        values = np.add.reduceat(values, np.arange(0, length, side), axis)
    return values


def regions(mask: np.ndarray) -> np.ndarray:
    """Numbers the connected parts from 1, in the order of their first cells."""
    starts = mask.copy()
    starts[:, 1:] &= ~mask[:, :-1]
    runs = np.cumsum(starts, dtype=np.int32).reshape(mask.shape) * mask
    touching = mask[1:] & mask[:-1] & (starts[1:] | starts[:-1])
    lower, upper = runs[1:][touching], runs[:-1][touching]
    root = np.arange(runs.max() + 1)
    while (root[lower] != root[upper]).any():
        np.minimum.at(root, np.maximum(root[lower], root[upper]), np.minimum(root[lower], root[upper]))
        while (root != root[root]).any():
            root = root[root]
    return np.unique(root, return_inverse=True)[1].take(runs)


def touching(mask: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The connected parts of a mask that overlap another."""
    parts = regions(mask)
    return mask & np.isin(parts, np.unique(parts[other]))
