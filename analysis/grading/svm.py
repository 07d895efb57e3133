"""Feature selection by PCA loadings, then a cubic SVM: the method of the milk-powder paper."""

from itertools import combinations

import numpy as np
from sklearn.decomposition import PCA
from sklearn.svm import SVC

from surfgrade.analysis.grading.classifiers import CubicSvm, Labels, Matrix
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.estimator import GradeClassifier, spread
from surfgrade.analysis.grading.methods import Classifier

_FEATURES = 3


def fit(data: Dataset) -> Classifier:
    """The method `svm`."""
    return PcaSvmClassifier().fit_dataset(data.with_only(paper_features(data.names)))


def principal_components(values: Matrix) -> tuple[PCA, Matrix]:
    """The first three principal components of the standardised values, and each row's scores."""
    pca = PCA(min(_FEATURES, *values.shape), svd_solver="covariance_eigh")
    with np.errstate(invalid="ignore"):  # no variance at all, in a small fold
        return pca, pca.fit_transform((values - values.mean(axis=0)) / spread(values))


def paper_features(names: list[str]) -> list[str]:
    """On heaps, the paper's method uses only the deciles of the two normal metrics."""
    normals = [name for name in names if name.startswith("normals.")]
    return [name for name in normals if not name.endswith("_p75")] or names


class PcaSvmClassifier(GradeClassifier):
    """Keeps the heaviest feature of each of three principal components, and fits a cubic SVM.

    After `fit`, `pca_` is the PCA, `selected_` the columns kept, and `estimator_` the SVM.
    """

    def _fit(self, values: Matrix, labels: Labels) -> None:
        self.pca_, _ = principal_components(values)
        chosen: list[int] = []
        for loadings in np.abs(self.pca_.components_):
            loadings[chosen] = -1
            chosen.append(int(loadings.argmax()))
        self.selected_ = np.array(chosen)
        values = values[:, chosen]
        self.mean_ = values.mean(axis=0)
        self.scale_ = spread(values)
        self.estimator_ = SVC(kernel="poly", degree=3, gamma=1 / len(chosen), coef0=1)
        self.estimator_.fit((values - self.mean_) / self.scale_, labels)

    def _predict(self, selected: Matrix) -> Labels:
        return np.asarray(self.estimator_.predict((selected - self.mean_) / self.scale_))

    def as_data(self, names: list[str]) -> CubicSvm:
        svm = self.estimator_
        count = len(self.classes_)
        # libsvm packs all pairs into k - 1 rows of weights; scikit-learn negates a single pair.
        sign = -1 if count == 2 else 1
        packed = sign * svm.dual_coef_
        class_of_vector = np.repeat(np.arange(count), svm.n_support_)
        weights = [
            np.select(
                [class_of_vector == first, class_of_vector == second],
                [packed[second - 1], packed[first]],
            )
            for first, second in combinations(range(count), 2)
        ]
        return CubicSvm(
            features=[names[place] for place in self.selected_],
            mean=self.mean_.tolist(),
            scale=self.scale_.tolist(),
            gamma=svm.gamma,
            labels=self.classes_.tolist(),
            support_vectors=svm.support_vectors_.tolist(),
            weights=np.array(weights).tolist(),
            intercepts=(sign * svm.intercept_).tolist(),
        )
