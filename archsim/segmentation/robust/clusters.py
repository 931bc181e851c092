"""Find textures with no patches: cluster into too many, and merge the most alike."""

from itertools import combinations

import numpy as np

from archsim.counting import Array
from archsim.segmentation.robust.regions import relearned
from archsim.segmentation.robust.textures import (
    Cells,
    TextureModel,
    regular,
    second_moment,
    thinned,
)

SPARE = 3  # clusters beyond those asked for, since an uneven texture takes more than one
REACH = 4  # in cells, of the windows that are clustered
MAX_POINTS = 2000  # that k-means is fitted to
STARTS = 8  # of k-means
STEPS = 12  # from each start
ROUNDS = 2


def clustered(cells: Cells, classes: int) -> Array:
    """Label the cells with at most so many classes."""
    scatter = cells.local_scatter()
    labels = k_means(_slow_features(cells, scatter, classes + SPARE + 1), classes + SPARE)
    while True:
        means = [cells.measured(where).mean for where in _members(labels)]
        textures = [TextureModel(mean, scatter, drift=np.zeros_like(scatter)) for mean in means]
        labels = relearned(cells, _renumbered(labels).reshape(cells.shape), textures, ROUNDS)
        labels = _renumbered(labels)
        if labels.max() < classes:
            return labels
        kept, merged = _most_alike(cells, labels, scatter)
        labels[labels == merged] = kept


def _members(labels: Array) -> list[Array]:
    return [np.flatnonzero(labels == k) for k in np.unique(labels)]


def _renumbered(labels: Array) -> Array:
    return np.unique(labels, return_inverse=True)[1]


def _slow_features(cells: Cells, scatter: Array, count: int) -> Array:
    """Return the combinations of features that vary most across the image and least locally."""
    windows = cells.averaged(REACH)
    windows -= windows.mean(axis=1, keepdims=True)
    whiten = np.linalg.inv(np.linalg.cholesky(regular(scatter)))
    _, axes = np.linalg.eigh(whiten @ second_moment(thinned(windows.T).T) @ whiten.T)
    return np.asarray(windows.T @ (whiten.T @ axes[:, -count:]).astype(np.float32))


def k_means(points: Array, clusters: int) -> Array:
    """Return the cluster of each row of `points`, from the best of several k-means++ starts."""
    rng = np.random.default_rng(0)
    sample = rng.permutation(points)[:MAX_POINTS].astype(np.float64)
    tries = []
    for _ in range(STARTS):
        centres = rng.choice(sample, 1)
        while len(centres) < clusters:
            far = _distances(sample, centres).min(axis=1).clip(1e-12)
            centres = np.vstack([centres, rng.choice(sample, p=far / far.sum())])
        for _ in range(STEPS):
            nearest = _distances(sample, centres).argmin(axis=1)
            centres = np.array([sample[where].mean(axis=0) for where in _members(nearest)])
        tries.append(centres)
    best = min(tries, key=lambda centres: _distances(sample, centres).min(axis=1).sum())
    return np.asarray(_distances(points, best).argmin(axis=1))


def _distances(points: Array, centres: Array) -> Array:
    squares = (points**2).sum(axis=1, keepdims=True) + (centres**2).sum(axis=1)
    return np.asarray(squares - 2 * points @ centres.T)


def _most_alike(cells: Cells, labels: Array, scatter: Array) -> tuple[int, int]:
    """Return the pair whose merging adds least to the determinant of the scatter within classes."""
    members = _members(labels)
    sizes = [len(where) for where in members]
    means, scatters = zip(*map(cells.measured, members), strict=True)
    within = regular(np.average(scatters, axis=0, weights=sizes) + scatter / 10)

    def cost(pair: tuple[int, int]) -> float:
        i, j = pair
        gap = means[i] - means[j]
        return float(gap @ np.linalg.solve(within, gap) / (1 / sizes[i] + 1 / sizes[j]))

    return min(combinations(range(len(members)), 2), key=cost)
