"""Motions compete for a chunk's cells. One wins where it explains the events clearly better."""

import math
from dataclasses import dataclass

import numpy as np

from evrt.methods.saliency.cells import EVERYWHERE, bounds, close, grow, regions
from evrt.methods.saliency.chunk import Chunk, Evidence
from evrt.results import Motion

# Log likelihood ratios: of a cell's neighbourhood, of a whole claim, and of its mean event.
_LEAST_LEAD, _LEAST_GAIN, _LEAST_MEAN, _STRONG_MEAN = 0.1, 40, 0.25, 0.6
_LEAST_SPEED_SHARE = 0.25  # Of the holder's speed. An affine background is about that wrong at the corners.
_GAP, _HOLE, _BOX = 3, 4, 16  # In cells: what a claim bridges, what it fills, and where it looks first.


@dataclass(frozen=True, eq=False)
class Claim:
    number: int
    """From 1, in the order of winning."""
    motion: Motion
    cells: np.ndarray
    """Where it won. Later claims may have taken some."""
    gain: float
    """The log likelihood ratio by which it won."""
    evidence: Evidence

    @property
    def mean_gain(self) -> float:
        return self.gain / float(self.evidence.counts[self.cells].sum())

    @property
    def strong(self) -> bool:
        return self.mean_gain > _STRONG_MEAN

    def explained_share(self, other: Evidence) -> float:
        """How well another motion does here. On a straight edge it is near 1 for many."""
        counts = self.evidence.counts[self.cells]
        return float(other.level[self.cells] @ counts / (self.evidence.level[self.cells] @ counts))


class Contest:
    """At first the background holds every cell."""

    def __init__(self, chunk: Chunk, freedoms: int = 2) -> None:
        self.chunk, self._freedoms = chunk, freedoms
        self.claims: list[Claim] = []
        self.owner = np.zeros(chunk.shape, np.int32)
        """Each cell's claim, or 0."""
        self.flow = chunk.field(chunk.background)
        """Its holder's velocity."""
        self.margin = 1 if any(chunk.background) else 0.35
        """Scales the thresholds. They allow for an error in the background, which rest does not have."""
        self._level = np.zeros(chunk.shape, np.float32)

    def challenge(self, motion: Motion, seed: np.ndarray, within: np.ndarray | bool = True) -> Claim | None:
        """Try a motion on the connected cells around `seed`, after fitting it to their events."""
        chunk = self.chunk
        claim = self._bid(motion, seed, within)
        if claim.gain < 0.4 * _LEAST_GAIN:
            return None
        picked = chunk.under(grow(claim.cells, 2), motion)
        better = chunk.fit(picked, motion)
        if math.dist(better[:2], motion[:2]) * chunk.seconds > 0.2 * chunk.cell:
            claim = self._bid(better, claim.cells, within)
        if self._freedoms > 2:
            turning = self._bid(chunk.fit_turning(picked, claim.motion), claim.cells, within)
            claim = max(claim, turning, key=lambda bid: bid.gain)
        if claim.gain < _LEAST_GAIN or not self._stands(claim):
            return None
        self.claims.append(claim)
        self._level[claim.cells] = claim.evidence.level[claim.cells]
        cells = claim.cells | (close(claim.cells, _HOLE) & (self.owner == 0))
        self.owner[cells] = claim.number
        self.flow[:, cells] = chunk.field(claim.motion, cells)
        return claim

    def _bid(self, motion: Motion, seed: np.ndarray, within: np.ndarray | bool) -> Claim:
        """The connected cells on which the motion leads, and in which the seed gains most."""
        for box in bounds(seed, _BOX), EVERYWHERE:
            evidence = self.chunk.evidence(motion, box)
            lead = evidence.level - self._level
            least = max(self.margin * _LEAST_LEAD, 0.1 * lead[seed].max(initial=0))
            ahead = ((lead > least) & within)[box]
            gains = ahead * (evidence.gains[box] - self._level[box] * evidence.counts[box])
            parts = regions(grow(ahead, _GAP))
            cells = np.zeros_like(seed)
            cells[box] = ahead & (parts == np.bincount(parts[seed[box]], gains[seed[box]], 1).argmax())
            if grow(cells, 2).sum() == grow(cells[box], 2).sum():
                break  # It does not reach the box's sides.
        return Claim(len(self.claims) + 1, motion, cells, float(gains[cells[box]].sum()), evidence)

    def _stands(self, claim: Claim) -> bool:
        """Whether it is more than an error of the holder's motion, noise, a lone edge or flicker."""
        chunk, cells, counts = self.chunk, claim.cells, claim.evidence.counts[claim.cells]
        margin = 1 if self.owner[cells].any() else self.margin
        own, held = chunk.field(claim.motion, cells), self.flow[:, cells]
        difference, speed = (np.average(np.hypot(*v), weights=counts) for v in (own - held, held))
        if difference < max(margin * chunk.cell / chunk.seconds, _LEAST_SPEED_SHARE * speed):
            return False
        # Noise leads in some cells by chance, with a mean gain of about 0.4 over the root of its density.
        density = counts.mean()
        if claim.mean_gain * math.sqrt(density) < 0.6 and density < 3 * chunk.usual_density:
            return False
        if claim.strong:
            return True
        spreads = np.linalg.eigvalsh(np.cov(np.nonzero(cells), aweights=counts, bias=True))
        narrow, wide = np.sqrt(np.abs(spreads))
        if claim.mean_gain < margin * _LEAST_MEAN or (narrow < 1.5 and wide > 2 * narrow):
            return False
        # Smearing flicker evens it out, which looks like a gain. But then the opposite motion gains too.
        opposite = Motion(*np.average(2 * held - own, 1, counts).tolist())
        return claim.explained_share(chunk.evidence(opposite, bounds(cells, 4))) < 0.3
