"""From the cost of each stop of each point, to how far the points should move."""

import cv2
import numpy as np

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.photos.reconstruction.sampling import Grid, f4

_ROUNDS = 16


def smoothed(costs: Grid, bend: float, jump: float) -> Grid:
    """Hirschmüller's semi-global matching on [row, column, stop], along rows and columns.

    Neighbours pay `bend` for choosing adjacent stops, and `jump` for any further apart.
    """
    path, totals = np.empty((2, costs.shape[2] + 2), np.float32), np.zeros_like(costs)
    for is_down in (False, True):
        _follow(costs, is_down, f4(bend), f4(jump), path, totals)
    return totals


@kernel
def _follow(costs: Grid, is_down: bool, bend: f4, jump: f4, path: Grid, totals: Grid) -> None:
    lines, length = costs.shape[1::-1] if is_down else costs.shape[:2]
    for line in range(lines):
        for way in (1, -1):
            path[:] = np.inf
            path[0, 1:-1] = 0
            least = f4(0)
            for count in range(length):
                along = count if way > 0 else length - 1 - count
                row, column = (along, line) if is_down else (line, along)
                before, now, following = count & 1, ~count & 1, f4(np.inf)
                for stop in range(costs.shape[2]):
                    beside = min(path[before, stop], path[before, stop + 2]) + bend
                    cost = min(min(path[before, stop + 1], beside) - least, jump)
                    cost += costs[row, column, stop]
                    path[now, stop + 1] = cost
                    totals[row, column, stop] += cost
                    following = min(following, cost)
                least = following


@kernel
def vertices(costs: Grid, ranks: Grid, fits: Grid) -> None:
    """A parabola through each point's costs about the stop that `ranks` lowest.

    `fits` [3, row, column] gets its vertex in stops from the middle, its curvature and the cost.
    """
    stops = costs.shape[2]
    for row in range(costs.shape[0]):
        for column in range(costs.shape[1]):
            best, least = 0, f4(np.inf)
            for stop in range(stops):
                rank = ranks[row, column, stop] + f4(0.02) * f4(abs(stop - stops // 2))
                best, least = (stop, rank) if rank < least else (best, least)
            at = min(max(best, 1), stops - 2)
            a, b, c = costs[row, column, at - 1], costs[row, column, at], costs[row, column, at + 1]
            curvature = max(a + c - f4(2) * b, f4(0.005))
            offset = (a - c) / (f4(2) * max(curvature, f4(0.02)))
            fits[0, row, column] = f4(at - stops // 2) + min(max(offset, f4(-1)), f4(1))
            fits[1, row, column], fits[2, row, column] = curvature, costs[row, column, best]


def laplacian(values: Grid) -> Grid:
    return np.asarray(cv2.Laplacian(values, -1, ksize=1, borderType=cv2.BORDER_REPLICATE))


def compromise(wanted: Grid, sureness: Grid, bends: Grid, stiffness: Grid) -> Grid:
    """The moves d with the least Σ sureness (d − wanted)² + stiffness (bends + ∇²d)².

    A few rounds of preconditioned conjugate gradients: the long waves are right to begin with.
    """

    def pushes(moves: Grid) -> Grid:
        forces = laplacian(cv2.multiply(stiffness, laplacian(moves)))
        return np.asarray(cv2.accumulateProduct(sureness, moves, forces))

    moves = wanted * sureness / (sureness + stiffness / 2)
    residual = sureness * wanted - laplacian(stiffness * bends) - pushes(moves)
    ease = 1 / (sureness + 20 * stiffness + laplacian(stiffness))
    way, before = np.zeros_like(moves), 1.0
    for _ in range(_ROUNDS):
        eased = ease * residual
        now = float(np.vdot(residual, eased)) + 1e-20
        cv2.scaleAdd(way, now / before, eased, way)
        forces = pushes(way)
        length, before = now / (float(np.vdot(way, forces)) + 1e-20), now
        cv2.scaleAdd(way, length, moves, moves)
        cv2.scaleAdd(forces, -length, residual, residual)
    return moves
