"""The saliency method's stages, the plain and slow way."""

import numpy as np
from scipy import fft, linalg, ndimage, sparse
from scipy.sparse.linalg import cg


def colour_flow(flow):
    corners = np.array([(1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1), (1, 0, 1), (1, 0, 0)])
    wheel = np.array(
        [
            255 * start + (end - start) * np.floor(255 * step / steps)
            for start, end, steps in zip(corners, corners[1:], (15, 6, 4, 11, 13, 6), strict=False)
            for step in range(steps)
        ]
    )
    speed = np.hypot(*flow)
    position = 54 * (np.arctan2(-flow[1], -flow[0]) / np.pi + 1) / 2
    colour = np.array([np.interp(position, np.arange(55), channel) for channel in wheel.T])
    return np.floor(255 - speed / (speed.max() + 1e-5) * (255 - colour))


def second_eigenvector(edges):
    weights = np.where(edges, 1, 1e-5)
    degrees = np.diag(weights.sum(1))
    return linalg.eigh(degrees - weights, degrees, subset_by_index=(1, 1))[1][:, 0]


def propagate_labels(tokens, labels, context, target):
    result = np.zeros(labels.shape[1:])
    for y, x in np.ndindex(result.shape):
        near = context, slice(max(y - 5, 0), y + 6), slice(max(x - 5, 0), x + 6)
        weights = np.exp(tokens[near] @ tokens[target, y, x] / 0.1).ravel()
        best = np.argsort(weights)[-8:]
        result[y, x] = np.average(labels[near].ravel()[best], weights=weights[best])
    return result


def solve_bilateral(picture, mask):
    to_yuv = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
    yuv = to_yuv @ picture.reshape(3, -1) + [[0], [128], [128]]
    cells = (np.vstack([np.indices(mask.shape).reshape(2, -1), yuv]) / 2).astype(int).T
    vertices, owner = np.unique(cells, axis=0, return_inverse=True)
    steps = np.abs(vertices[:, None] - vertices).sum(2)
    blur = 10 * (steps == 0) + (steps == 1)
    count, scale = np.bincount(owner.ravel()), np.ones(len(vertices))
    for _ in range(10):
        scale = np.sqrt(scale * count / (blur @ scale))
    system = 256 * (np.diag(scale * (blur @ scale)) - scale[:, None] * blur * scale) + np.diag(0.999 * count)
    target = np.bincount(owner.ravel(), mask.ravel())
    jacobi = sparse.diags(1 / system.diagonal())
    solution, _ = cg(system, 0.999 * target, target / count, maxiter=25, M=jacobi, rtol=1e-9)
    return solution[owner].reshape(mask.shape)


def dense_crf(picture, mask):
    def kernel(features):
        weights = np.exp(-((features[:, :, None] - features[:, None]) ** 2).sum(0) / 2)
        return weights / np.sqrt(np.outer(weights.sum(0), weights.sum(0)))

    places = np.indices(mask.shape).reshape(2, -1)
    pairwise = 7 * kernel(places / 3) + 10 * kernel(np.vstack([places / 50, picture.reshape(3, -1) / 5]))
    odds = unary = np.where(mask.ravel(), 6.0, -6.0)
    for _ in range(10):
        odds = unary + pairwise @ np.tanh(odds / 2)
    return odds.reshape(mask.shape) > 0


def sharpness(image):
    smooth = ndimage.gaussian_filter(image.astype(float), 0.5, radius=1, mode="mirror")
    gradient = np.hypot(ndimage.sobel(smooth, 0), ndimage.sobel(smooth, 1))
    patches = np.lib.stride_tricks.sliding_window_view(np.pad(gradient, 1), (3, 3))
    high = np.abs(fft.dctn(patches, axes=(2, 3), norm="ortho"))[..., np.indices((3, 3)).sum(0) >= 2]
    layers = np.sort(high)[..., :5]
    strength = (layers / layers.max((0, 1))).max(2)
    entropy = np.zeros_like(strength)
    for y, x in np.ndindex(strength.shape):
        window = np.round(255 * strength[max(y - 1, 0) : y + 1, max(x - 1, 0) : x + 1])
        shares = np.unique(window, return_counts=True)[1] / window.size
        entropy[y, x] = -(shares * np.log2(shares)).sum()
    return entropy * strength / (entropy * strength).max()


def carried(points, motion, sensor):
    """Where a motion takes points (x, y, seconds) by time 0, and its velocity at them."""
    offsets = points[:2] - (np.array(sensor)[:, None] - 1) / 2
    velocity = np.array(motion[:2])[:, None] + np.reshape(motion[2:], (2, 2)) @ offsets
    return points[:2] - velocity * points[2], velocity


def event_support(points, phases, motion, sensor, cell):
    """For events that stay in view: all pairs, weighed by their bilinear overlap and squared time apart."""
    overlap = points[3][:, None] == points[3]
    for places in (carried(points, motion, sensor)[0] + 0.5) / cell - 0.5:
        shares = np.maximum(1 - np.abs(places[:, None] - np.arange(-50, 150)), 0)
        overlap = overlap * (shares @ shares.T)
    return (overlap * (phases[:, None] - phases) ** 2).sum(1) / (phases**2 + 1 / 12)
