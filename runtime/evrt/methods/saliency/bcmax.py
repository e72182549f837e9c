"""B-CMax: peels one motion at a time off the salient events."""

from dataclasses import dataclass

import numpy as np

from evrt.methods.saliency.cells import grow, regions
from evrt.methods.saliency.chunk import Chunk
from evrt.methods.saliency.contest import Claim, Contest
from evrt.methods.saliency.flow import Flow
from evrt.results import Motion

_MOST_REGIONS, _MOST_HINTS, _MOST_SEARCHES = 16, 6, 4
_LEAST_SHARE_LEFT = 0.1
_SHARP_RADIUS_PX = 15
_ALIKE = 0.35  # Two velocities may differ by this share of their difference from the background's.


@dataclass(frozen=True)
class Mover:
    motion: Motion
    cells: np.ndarray
    gain: float


def peel(contest: Contest, salient: np.ndarray, flow: Flow) -> None:
    """Let motions claim each connected region of the salient cells, the largest first."""
    parts = regions(salient)
    for part in 1 + np.argsort(-np.bincount(parts.ravel())[1:], kind="stable")[:_MOST_REGIONS]:
        _peel_region(contest, parts == part, flow)


def _peel_region(contest: Contest, region: np.ndarray, flow: Flow) -> None:
    """The flow gives the first guesses. Then all velocities are searched, unless the flow has done so."""
    chunk, untried = contest.chunk, region.copy()
    for _ in range(_MOST_HINTS):
        guess, alike = _hint(contest, flow.velocities, untried)
        if guess is None:
            break
        untried &= ~alike
        _focus(contest, chunk.under(alike, guess), guess, alike, region)
    if flow.moving is not None and flow.moving[region].any():
        return
    salient = chunk.under(region, chunk.background)
    for _ in range(_MOST_SEARCHES):
        # A mask takes in some background, whose motion would win the search if its sharp events took part.
        left = salient & chunk.blurred
        for claim in contest.claims:
            left &= ~chunk.under(contest.owner == claim.number, claim.motion)
        if left.sum() <= _LEAST_SHARE_LEFT * salient.sum() or not _focus(contest, left, None, region, region):
            return


def _focus(
    contest: Contest, picked: np.ndarray, guess: Motion | None, cells: np.ndarray, region: np.ndarray
) -> Claim | None:
    """Fit a motion to some events, and let it challenge from those of the cells that it makes sharp."""
    chunk = contest.chunk
    motion = chunk.fit(picked, guess)
    sharp = grow(chunk.sharpness(picked, motion) > 0.5, _SHARP_RADIUS_PX // chunk.cell)
    return contest.challenge(motion, sharp & cells, region)


def _hint(contest: Contest, flow: np.ndarray, cells: np.ndarray) -> tuple[Motion | None, np.ndarray]:
    """The commonest velocity of the flow where it departs from the holder's, and the cells that share it."""
    seen, held = flow[:, cells], contest.flow[:, cells]
    departure = np.hypot(*(seen - held))
    departs = departure > 0.25 * np.hypot(*held) + 10
    alike = np.zeros_like(cells)
    if departs.sum() < 16:
        return None, alike
    seen_there = seen[:, departs & (departure >= np.median(departure[departs]))]
    typical = seen_there[:, np.abs(seen_there - np.median(seen_there, 1, keepdims=True)).sum(0).argmin()]
    alike[cells] = departs & (np.hypot(*(seen - typical[:, None])) <= 0.4 * departure)
    return Motion(*typical.tolist()), alike


def movers(contest: Contest, claims: list[Claim]) -> list[Mover]:
    """The objects, strongest first. Neighbouring claims with much the same motion are parts of one."""
    groups: list[list[Claim]] = []
    for claim in sorted(claims, key=lambda claim: -claim.gain):
        if np.mean(contest.owner[claim.cells] == claim.number) < 0.3:
            continue  # A better motion has taken its place.
        home = next(
            (group for group in groups if any(_belong(contest.chunk, claim, part) for part in group)), None
        )
        if home:
            home.append(claim)
        else:
            groups.append([claim])
    found = []
    for group in groups:
        cells = np.isin(contest.owner, [part.number for part in group])
        best = max(group, key=lambda part: part.evidence.gains[cells].sum())
        found.append(Mover(best.motion, cells, sum(part.gain for part in group)))
    return found


def _belong(chunk: Chunk, part: Claim, whole: Claim) -> bool:
    motions = part.motion, whole.motion, chunk.background
    own, other, ego = (chunk.field(motion, part.cells).mean(1) for motion in motions)
    alike = np.hypot(*(own - other)) < _ALIKE * np.hypot(*(other - ego))
    minor = part.gain < 0.03 * whole.gain  # Covering and uncovering the background leaves such scraps.
    explained = max(part.explained_share(whole.evidence), whole.explained_share(part.evidence)) > 0.8
    if not (alike or minor or explained):
        return False
    return bool(
        (grow(part.cells, max(_reach(part.cells), _reach(whole.cells), 6 * minor)) & whole.cells).any()
    )


def _reach(cells: np.ndarray) -> int:
    """A plain object shows only its leading and trailing edges, so a thin part reaches far."""
    length = max(np.ptp(index) for index in np.nonzero(cells)) + 1
    return max(int(length - cells.sum() / length), 3)
