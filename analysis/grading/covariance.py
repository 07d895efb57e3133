"""Algebra on the covariance `rows.T @ rows`, which is never formed for a wide table.

Each function works on the shorter side of `rows`, so its cost grows in step with the longer side.
"""

import numpy as np

from surfgrade.analysis.grading.classifiers import Matrix


def ledoit_wolf_share(rows: Matrix) -> float:
    """How far to shrink the covariance of centred rows towards a multiple of the identity.

    Ledoit and Wolf, Journal of Multivariate Analysis 88:365, 2004.
    """
    count, width = rows.shape
    gram = _shorter_gram(rows) / count
    size = float((gram**2).sum())
    distance = size - float(np.trace(gram)) ** 2 / width
    noise = (float(np.mean((rows**2).sum(axis=1) ** 2)) - size) / count
    return min(noise / distance, 1.0) if distance > 0 else 0.0


def solve_ridge(rows: Matrix, penalty: float, right: Matrix) -> Matrix:
    """Solve (rows.T @ rows + penalty × identity) @ x = right."""
    gram = _shorter_gram(rows)
    system = gram + penalty * np.eye(len(gram))
    if not _is_wide(rows):
        return np.asarray(np.linalg.solve(system, right))
    return np.asarray((right - rows.T @ np.linalg.solve(system, rows @ right)) / penalty)


def leading_directions(rows: Matrix, count: int) -> tuple[Matrix, Matrix]:
    """The largest eigenvalues of the covariance, and a row for the eigenvector of each."""
    variances, vectors = np.linalg.eigh(_shorter_gram(rows))
    variances = np.maximum(variances[-count:], 0)
    directions = vectors[:, -count:].T
    if _is_wide(rows):
        directions = directions @ rows / np.sqrt(variances + 1e-12)[:, None]
    return variances, directions


def _is_wide(rows: Matrix) -> bool:
    return bool(rows.shape[1] > rows.shape[0])


def _shorter_gram(rows: Matrix) -> Matrix:
    return rows @ rows.T if _is_wide(rows) else rows.T @ rows
