"""From the cost of each candidate position of each point, to how far the points should move."""

from collections.abc import Callable

import cv2
import numpy as np

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.photos.reconstruction.kernels import Singles, f4

_GRADIENT_ITERATIONS = 16


def aggregated(costs: Singles, *, step_penalty: float, jump_penalty: float) -> Singles:
    """Hirschmüller's semi-global matching on [row, column, candidate], along rows and columns.

    Neighbours pay `step_penalty` for choosing adjacent candidates, and `jump_penalty` for any
    that lie further apart.
    """
    path_costs = np.empty((2, costs.shape[2] + 2), np.float32)
    totals = np.zeros_like(costs)
    for is_vertical in (False, True):
        _add_paths(costs, is_vertical, f4(step_penalty), f4(jump_penalty), path_costs, totals)
    return totals


@kernel
def _add_paths(
    costs: Singles, is_vertical: bool, step: f4, jump: f4, path_costs: Singles, totals: Singles
) -> None:
    """The two rows of `path_costs` take turns as the previous and the current point's costs.

    Each has an infinite cost at both ends, so that every candidate has two neighbours.
    """
    lines, length = costs.shape[1::-1] if is_vertical else costs.shape[:2]
    for line in range(lines):
        for direction in (1, -1):
            path_costs[:] = np.inf
            path_costs[0, 1:-1] = 0
            previous_least = f4(0)
            for count in range(length):
                along = count if direction > 0 else length - 1 - count
                row, column = (along, line) if is_vertical else (line, along)
                previous = count & 1
                current = ~count & 1
                least = f4(np.inf)
                for n in range(costs.shape[2]):
                    beside = min(path_costs[previous, n], path_costs[previous, n + 2]) + step
                    cost = min(min(path_costs[previous, n + 1], beside) - previous_least, jump)
                    cost += costs[row, column, n]
                    path_costs[current, n + 1] = cost
                    totals[row, column, n] += cost
                    least = min(least, cost)
                previous_least = least


@kernel
def fit_parabolas(costs: Singles, ranks: Singles, fits: Singles) -> None:
    """Fits a parabola to each point's costs, around the candidate that is lowest in `ranks`.

    `fits` [3, row, column] gets the place of its minimum, in candidates from the middle one, then
    its curvature, and then the best candidate's cost.
    """
    candidates = costs.shape[2]
    for row in range(costs.shape[0]):
        for column in range(costs.shape[1]):
            best = 0
            least = f4(np.inf)
            for n in range(candidates):
                # Of equal candidates, the one that moves the point least is taken.
                rank = ranks[row, column, n] + f4(0.02) * f4(abs(n - candidates // 2))
                if rank < least:
                    best = n
                    least = rank
            centre = min(max(best, 1), candidates - 2)
            before = costs[row, column, centre - 1]
            middle = costs[row, column, centre]
            after = costs[row, column, centre + 1]
            curvature = max(before + after - f4(2) * middle, f4(0.005))
            offset = (before - after) / (f4(2) * max(curvature, f4(0.02)))
            fits[0, row, column] = f4(centre - candidates // 2) + min(max(offset, f4(-1)), f4(1))
            fits[1, row, column] = curvature
            fits[2, row, column] = costs[row, column, best]


def laplacian(values: Singles) -> Singles:
    """The sum of each point's four neighbours, less four times the point."""
    return np.asarray(cv2.Laplacian(values, -1, ksize=1, borderType=cv2.BORDER_REPLICATE))


def smooth_moves(
    *, wanted: Singles, confidence: Singles, bends: Singles, stiffness: Singles
) -> Singles:
    """The moves d with the least Σ confidence (d − wanted)² + stiffness (bends + ∇²d)².

    A few iterations of preconditioned conjugate gradients are enough, because the long waves are
    right from the start.
    """

    def times_matrix(moves: Singles) -> Singles:
        bending = laplacian(cv2.multiply(stiffness, laplacian(moves)))
        return np.asarray(cv2.accumulateProduct(confidence, moves, bending))

    moves = wanted * confidence / (confidence + stiffness / 2)
    residual = confidence * wanted - laplacian(stiffness * bends) - times_matrix(moves)
    inverse_diagonal = 1 / (confidence + 20 * stiffness + laplacian(stiffness))

    def precondition(values: Singles) -> Singles:
        return np.asarray(inverse_diagonal * values)

    rest = conjugate_gradients(times_matrix, precondition, residual, _GRADIENT_ITERATIONS)
    return np.asarray(moves + rest)


def conjugate_gradients(
    times_matrix: Callable[[Singles], Singles],
    precondition: Callable[[Singles], Singles],
    residual: Singles,
    iterations: int,
) -> Singles:
    """The solution after so many iterations from zero. `residual` begins as the right side."""
    solution = np.zeros_like(residual)
    direction = np.zeros_like(residual)
    previous_norm = 1.0
    for _ in range(iterations):
        preconditioned = precondition(residual)
        norm = float(np.vdot(residual, preconditioned)) + 1e-20
        # scaleAdd(a, k, b, out) writes k × a + b to out, without a temporary array.
        cv2.scaleAdd(direction, norm / previous_norm, preconditioned, direction)
        product = times_matrix(direction)
        length = norm / (float(np.vdot(direction, product)) + 1e-20)
        cv2.scaleAdd(direction, length, solution, solution)
        cv2.scaleAdd(product, -length, residual, residual)
        previous_norm = norm
    return solution
