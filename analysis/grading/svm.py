"""Feature selection by PCA loadings, then a cubic SVM: the method of the milk-powder paper."""

from itertools import combinations

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from surfgrade.analysis.grading.classifiers import CubicSvm, Labels, Matrix

_FEATURES = 3


def select_by_loadings(standard: Matrix) -> list[int]:
    """From each of the first three components, its heaviest feature that is not yet taken."""
    chosen: list[int] = []
    with np.errstate(invalid="ignore"):  # no variance at all, in a small fold
        pca = PCA(min(_FEATURES, *standard.shape), svd_solver="full").fit(standard)
    for loadings in np.abs(pca.components_):
        loadings[chosen] = -1
        chosen.append(int(loadings.argmax()))
    return chosen


def fit_svm(values: Matrix, labels: Labels, names: list[str]) -> CubicSvm:
    scaler = StandardScaler().fit(values)
    standard = scaler.transform(values)
    # On heaps, the paper's method knows the normal metrics alone.
    among = [n for n, name in enumerate(names) if name.startswith("normals.")] or range(len(names))
    chosen = [among[place] for place in select_by_loadings(standard[:, among])]
    gamma = 1 / len(chosen)
    svm = SVC(kernel="poly", degree=3, gamma=gamma, coef0=1).fit(standard[:, chosen], labels)
    # libsvm packs all pairs into k - 1 rows of weights; scikit-learn negates the two-class case.
    sign = -1 if len(svm.classes_) == 2 else 1
    owner = np.repeat(np.arange(len(svm.classes_)), svm.n_support_)
    weights = [
        sign
        * (
            svm.dual_coef_[second - 1] * (owner == first)
            + svm.dual_coef_[first] * (owner == second)
        )
        for first, second in combinations(range(len(svm.classes_)), 2)
    ]
    return CubicSvm(
        features=[names[place] for place in chosen],
        mean=scaler.mean_[chosen].tolist(),
        scale=scaler.scale_[chosen].tolist(),
        gamma=gamma,
        labels=svm.classes_.tolist(),
        support_vectors=svm.support_vectors_.tolist(),
        weights=np.array(weights).tolist(),
        intercepts=(sign * svm.intercept_).tolist(),
    )
