"""What is not an object: the background, and still things that parallax gives a speed of their own."""

import math

import numpy as np

from evrt.methods.saliency.cells import bounds, grow, tile_sums
from evrt.methods.saliency.chunk import Chunk
from evrt.methods.saliency.contest import Claim, Contest
from evrt.results import Motion

_MEMORY_US = 300_000
_ALIGNED_TANGENT = math.tan(math.radians(12))
_LEAST_AREA = 0.04
_TILE, _CHANCE_SIGMAS = 16, 2.5
_FAINT_MEAN = 0.4  # Where depth bends the background's flow, errors of its fit gain up to this an event.


def camera_is_still(chunk: Chunk) -> bool:
    """A still camera sees no background, so the fitted motion is then an object's, or a blend of several.

    A camera's own motion brings events into focus all over the image. If those are few, they must at least
    lie far apart and move as one rigid picture.
    """
    explained = _sharper_than_at_rest(chunk)
    if explained.sum() < 3:
        return True
    width, height = chunk.sensor
    covariance = np.cov(chunk.x[explained] / width, chunk.y[explained] / height)
    spread = 12 * math.sqrt(max(np.linalg.det(covariance), 0))  # 1 for the whole image.
    cover = grow(explained, 4).mean()
    return spread < 0.4 or (cover < 0.3 and _shear(chunk, explained) > 0.3)


def _sharper_than_at_rest(chunk: Chunk) -> np.ndarray:
    """The cells that the background's motion explains.

    Noise has such cells too. A tile counts if it gains beyond chance, or if the faint tiles do so together.
    """
    rest = chunk.evidence(Motion())
    sigmas = -tile_sums(rest.gains, _TILE) / np.sqrt(tile_sums(rest.counts, _TILE) + 1)
    faint = sigmas[np.abs(sigmas) < _CHANCE_SIGMAS]
    counted = (sigmas > _CHANCE_SIGMAS) | (faint.sum() > _CHANCE_SIGMAS * math.sqrt(len(faint)))
    return (rest.level < -0.08) & counted[tuple(np.indices(chunk.shape) // _TILE)]


def _shear(chunk: Chunk, cells: np.ndarray) -> float:
    """How far the background's motion is from that of a rigid picture, over its speed at some cells."""
    motion, radius = chunk.background, math.sqrt(math.prod(chunk.sensor)) / 2
    shear = math.hypot(motion.xx - motion.yy, motion.xy + motion.yx) / 2 * radius
    return shear / (float(np.hypot(*chunk.field(motion, cells)).mean()) + 1e-6)


class Parallax:
    """When a camera travels, near and far things move the same way at different speeds.

    So does a car on a road under an aircraft. In mode `auto` such claims count as scenery once they are large
    and either at several depths or cut off by the image's border, and for a while after.
    """

    def __init__(self, mode: str) -> None:
        self._mode = mode
        self.reset()

    def reset(self) -> None:
        self._seen_until = -math.inf

    def objects(self, contest: Contest, t: int) -> list[Claim]:
        """The claims that are not scenery."""
        claims = contest.claims
        if self._mode == "never":
            return claims
        nearness = {claim: ratio for claim in claims if (ratio := _nearness(claim, contest.chunk))}
        cells = np.isin(contest.owner, [claim.number for claim in nearness])
        if cells.mean() > _LEAST_AREA:
            layers = [ratio for claim, ratio in nearness.items() if claim.cells.mean() > _LEAST_AREA / 8] or [
                1
            ]
            if (
                cells.mean() > 0.1
                or max(layers) > 1.15 * min(layers)
                or cells.sum() > cells[1:-1, 1:-1].sum()
            ):
                self._seen_until = t + _MEMORY_US
        if any(contest.chunk.background) and (self._mode == "always" or t < self._seen_until):
            return [claim for claim in claims if claim not in nearness and claim.mean_gain > _FAINT_MEAN]
        # Turning hardly shears the picture. A camera that does shear it travels past several depths.
        flat = not nearness or _shear(contest.chunk, np.ones_like(cells)) < 0.1
        return [claim for claim in claims if claim not in nearness or (claim.strong and flat)]


def _nearness(claim: Claim, chunk: Chunk) -> float:
    """Its speed over the background's if the two move the same way, and else 0."""
    own, ego = (
        complex(*chunk.field(motion, claim.cells).mean(1)) for motion in (claim.motion, chunk.background)
    )
    ratio = own / ego if ego else 0j
    sideways = abs(ratio.imag) / max(ratio.real, 1)
    if ratio.real < 0.1 or sideways > 1:
        return 0
    if sideways < _ALIGNED_TANGENT:
        return ratio.real
    along = ratio.real * ego
    aligned = chunk.evidence(Motion(along.real, along.imag), bounds(claim.cells, 8))
    return ratio.real if claim.explained_share(aligned) > 0.8 else 0
