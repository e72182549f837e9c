"""Motions compete for a chunk's cells. One wins where it explains the events clearly better than the holder."""

import math
from dataclasses import dataclass

import numpy as np

from evrt.methods.saliency.cells import EVERYWHERE, bounds, close, grow, regions
from evrt.methods.saliency.chunk import Chunk, Evidence, P
from evrt.results import Motion

P.update(
    lead=0.1,
    gain=40,
    mean=0.25,
    px=2,
    rel=0.25,
    gap=3,
    still=0.35,
    close=4,
    box=16,
    share=0.1,
    strong=0.6,
    thin=1.5,
    refit=0.2,
    same=0.8,
)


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
    strong: bool

    def is_explained_by(self, other: Evidence) -> bool:
        """Whether another motion does nearly as well here. A straight edge cannot tell many apart."""
        own, theirs = (
            evidence.level[self.cells] @ self.evidence.counts[self.cells]
            for evidence in (self.evidence, other)
        )
        return bool(theirs > P["same"] * own)


class Contest:
    """At first the background holds every cell."""

    def __init__(self, chunk: Chunk, freedoms: int = 2) -> None:
        self.chunk, self._freedoms = chunk, freedoms
        self.claims: list[Claim] = []
        self.owner = np.zeros(chunk.shape, np.int32)
        """Each cell's claim, or 0."""
        self.flow = chunk.field(chunk.background)
        """Its holder's velocity."""
        self._level = np.zeros(chunk.shape, np.float32)

    def challenge(self, motion: Motion, seed: np.ndarray, within: np.ndarray | bool = True) -> Claim | None:
        """Try a motion on the connected cells around `seed`, after fitting it to their events."""
        chunk = self.chunk
        # The margins allow for a fitted background that is a little wrong, which rest cannot be.
        margin = 1 if any(chunk.background) else P["still"]
        cells, gain, evidence = self._lead(motion, seed, within, margin)
        if gain < 0.4 * P["gain"]:
            return None
        picked = chunk.under(grow(cells, 2), motion)
        better = chunk.fit(picked, motion)
        if math.dist(better[:2], motion[:2]) * chunk.seconds > P["refit"] * chunk.cell:
            motion, (cells, gain, evidence) = better, self._lead(better, cells, within, margin)
        if self._freedoms > 2:
            turning = chunk.fit(picked, motion, self._freedoms)
            if (lead := self._lead(turning, cells, within, margin))[1] > gain:
                motion, (cells, gain, evidence) = turning, lead
        if gain < P["gain"]:
            return None
        level, counts = evidence.level, evidence.counts
        if self.owner[cells].any():
            margin = 1
        own, held = chunk.field(motion, cells), self.flow[:, cells]
        difference, speed = (np.average(np.hypot(*v), weights=counts[cells]) for v in (own - held, held))
        ok = (
            gain / counts[cells].sum() > margin * P["mean"]
            and difference * chunk.seconds > margin * P["px"] * chunk.cell / 2
            and difference > P["rel"] * speed
        )
        strong = gain / counts[cells].sum() > P["strong"]
        if ok and not strong:
            narrow, wide = np.sqrt(
                np.abs(np.linalg.eigvalsh(np.cov(np.nonzero(cells), aweights=counts[cells], bias=True)))
            )
            ok = not (narrow < P["thin"] and wide > 2 * narrow)
        if P["debug"]:
            print(
                "   ",
                ok,
                f"at {chunk.x[cells].mean():.0f},{chunk.y[cells].mean():.0f} cells {cells.sum()} gain {gain:.0f} mean {gain / counts[cells].sum():.2f} v",
                own.mean(1).round(),
                "held",
                held.mean(1).round(),
            )
        if not ok:
            return None
        claim = Claim(len(self.claims) + 1, motion, cells, gain, evidence, strong)
        self.claims.append(claim)
        self._level[cells] = level[cells]
        cells = cells | (close(cells, P["close"]) & (self.owner == 0))
        self.owner[cells] = claim.number
        self.flow[:, cells] = chunk.field(motion, cells)
        return claim

    def _lead(self, motion, seed, within, margin):
        for box in bounds(seed, P["box"]), EVERYWHERE:
            evidence = self.chunk.evidence(motion, box)
            lead = evidence.level - self._level
            ahead = ((lead > max(margin * P["lead"], P["share"] * lead[seed].max(initial=0))) & within)[box]
            gains = ahead * (evidence.gains[box] - self._level[box] * evidence.counts[box])
            parts = regions(grow(ahead, P["gap"]))
            cells = np.zeros_like(seed)
            cells[box] = ahead & (parts == np.bincount(parts[seed[box]], gains[seed[box]], 1).argmax())
            if grow(cells, 2).sum() == grow(cells[box], 2).sum():
                break  # It does not reach the box's sides.
        return cells, float(gains[cells[box]].sum()), evidence
