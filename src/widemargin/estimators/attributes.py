"""The input and the fitted attributes of each estimator whose model is a ``KernelExpansion``."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError

from widemargin.estimators.expansion import KernelExpansion
from widemargin.estimators.kernel_choice import input_of
from widemargin.estimators.parameters import Estimator
from widemargin.kernels import RBF, Polynomial, Sigmoid
from widemargin.kernels.featurewise import DistanceKernel
from widemargin.runtime.arrays import Floats, Matrix, read_only
from widemargin.runtime.compat import align_sparse


class ExpansionEstimator(Estimator):
    _machine: KernelExpansion

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = input_of(self.kernel) != "strings"
        return tags

    def _fitted(self) -> KernelExpansion:
        if "_machine" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._machine

    def _shown(self, values: Matrix) -> Any:
        """Part of the model, in a form through which the model cannot be changed.

        It is a sparse array if ``sparse_interface`` asks for that now, or did during the fit.
        """
        if not sparse.issparse(values):
            return read_only(np.asarray(values))
        if isinstance(self._machine.support, sparse.sparray):
            return sparse.csr_array(values, copy=True)
        return align_sparse(sparse.csr_matrix(values, copy=True))

    @property
    def intercept_(self) -> Floats:
        """The constant in each problem's decision function."""
        return self._shown(self._fitted().intercepts)

    @property
    def gamma_(self) -> float:
        """The kernel's ``gamma`` as a number: what ``"scale"`` or ``"auto"`` came to."""
        kernel = self._fitted().kernel
        if not isinstance(kernel, RBF | Polynomial | Sigmoid | DistanceKernel):
            raise AttributeError("gamma_ is only available with a kernel that has a gamma")
        return kernel._gamma if isinstance(kernel, RBF) else float(kernel.gamma)

    def _export(self) -> dict[str, Any]:
        return super()._export() | {"machine": self._machine.__getstate__()}

    def _restore(self, fitted: dict[str, Any]) -> None:
        super()._restore(fitted)
        self._machine = KernelExpansion.restore(fitted["machine"], fitted.get("n_features_in_"))
