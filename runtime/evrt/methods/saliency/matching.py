"""Finds the local motions in a chunk: block matching proposes them, and a contest decides."""

import math

import numpy as np

from evrt.methods.saliency.chunk import Chunk
from evrt.methods.saliency.contest import Contest
from evrt.methods.saliency.kernels import get, run
from evrt.results import Motion

_TILE = _REACH = 8  # Those of evrt_match_tiles, in cells.
_FAST_SLICE_US = 2000  # Reaches 4,000 px/s on cells of 2 px.
_LEAST_SCORE = 0.7
_MOST_CLAIMS, _MOST_MISSES = 16, 4


class LocalMotions:
    def __init__(self, chunk: Chunk) -> None:
        self._chunk, device = chunk, chunk.device
        self._tiles = [math.ceil(side / _TILE) for side in chunk.shape]
        self._scales = (chunk.length_us / 10, 5), (chunk.length_us / 10, 2), (_FAST_SLICE_US, 2)
        cells = math.prod(side * _TILE + 2 * _REACH for side in self._tiles)
        self._scratch = (
            device.buffer(20 * cells, np.int32),
            device.buffer(32 * cells, np.int16),
            device.buffer(2 * (2 * _REACH + 1) ** 2 * math.prod(self._tiles), np.int32),
        )
        self._best = device.buffer((*self._tiles, 3), np.float32)

    def __call__(self) -> Contest:
        """The best matches challenge first, until several in a row have lost."""
        chunk, contest = self._chunk, Contest(self._chunk)
        matches = np.array([self.match(*scale) for scale in self._scales])
        relative, scores = matches[..., :2], matches[..., 2]
        least, misses = _LEAST_SCORE * contest.margin, 0
        while scores.max() > least and misses < _MOST_MISSES and len(contest.claims) < _MOST_CLAIMS:
            scale, row, column = map(int, np.unravel_index(scores.argmax(), scores.shape))
            seed = np.zeros(chunk.shape, bool)
            seed[row * _TILE : (row + 2) * _TILE, column * _TILE : (column + 2) * _TILE] = True
            ego = chunk.field(chunk.background, seed).mean(1)
            guess = Motion(*(ego + relative[scale, row, column]).tolist())
            claim = contest.challenge(chunk.fit(chunk.under(seed, guess), guess), seed)
            scores[scale, max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = 0
            misses = 0 if claim else misses + 1
            if claim:
                # What the claim covers need not be proposed again, unless with quite another velocity.
                covered, own = self._covered(claim.cells), np.array(claim.motion[:2]) - ego
                alike = np.linalg.norm(relative - own, axis=-1) < 0.25 * np.linalg.norm(own)
                scores *= np.where(covered, np.where(alike, 0, 0.3), 1)
        return contest

    def match(self, slice_us: float, lag: int) -> np.ndarray:
        """Each tile's velocity against the background, and its score, from slices of time `lag` apart."""
        chunk, seconds = self._chunk, slice_us / 1e6
        background = chunk.background._asdict()
        run(chunk.device, "match_tiles", chunk.fields, background, seconds, lag, *self._scratch, self._best)
        best = get(chunk.device, self._best)
        best[..., :2] *= chunk.cell / (lag * seconds)
        return best

    def _covered(self, cells: np.ndarray) -> np.ndarray:
        """The tiles whose match, over 2 × 2 tiles, took in some of the cells."""
        tiles = np.zeros(np.add(self._tiles, 1), bool)
        tiles[tuple(index // _TILE for index in np.nonzero(cells))] = True
        return tiles[1:, 1:] | tiles[1:, :-1] | tiles[:-1, 1:] | tiles[:-1, :-1]
