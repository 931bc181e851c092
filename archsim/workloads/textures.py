"""Where a workload's Gaussian fields come from. All of this is offline set-up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from archsim.counting import Array
from archsim.errors import InputError
from archsim.segmentation import hierarchy
from archsim.segmentation.fields import Field, fit_likelihood, fit_pseudo_likelihood

UNSUPERVISED = {
    "clusters": hierarchy.start_from_clusters,
    "grey-levels": hierarchy.start_from_grey_levels,
}


@dataclass(frozen=True)
class Fitting:
    estimator: Literal["likelihood", "pseudo-likelihood"] = "likelihood"
    trend: Literal[0, 1, 2] = 0  # the degree of each class's mean
    classes: int | None = None  # to find in the image itself, when the input gives none
    start: Literal["clusters", "grey-levels"] = "clusters"

    def fields(
        self, image: Array, train: Sequence[Array], given: Sequence[Field], order: int
    ) -> list[Field]:
        """Return each class's field: as given, fitted to its patch, or found in the image."""
        if sum(map(bool, (train, given, self.classes))) != 1:
            raise InputError("give exactly one of input.train, input.fields and workload.classes")
        if self.classes:
            return UNSUPERVISED[self.start](image, self.classes, hierarchy.Options(order=order))
        return [*given, *(self._fitted(k, patch, order) for k, patch in enumerate(train))]

    def _fitted(self, k: int, patch: Array, order: int) -> Field:
        fit = fit_likelihood if self.estimator == "likelihood" else fit_pseudo_likelihood
        try:
            return fit(patch, order, degree=self.trend)
        except ValueError as error:
            raise InputError(f"input.train[{k}]: {error}") from None
