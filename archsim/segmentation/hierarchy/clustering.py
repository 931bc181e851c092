"""k-means in kernels, and the scaling that puts a point's coordinates on one footing."""

import math

import numpy as np

from archsim.counting import Array, Runner, kernel

MAX_POINTS = 4096  # that k-means looks at
RESTARTS = 20
SETTLED = 1e-5  # k-means stops when the mean distance to a centre changes by no more than this


async def cluster(runner: Runner, points: Array, classes: int) -> Array:
    """Return a byte for each row of `points`, which are standardised in place.

    Clusters are numbered in order of their first coordinate. There may be fewer than `classes`.
    """
    await runner.run(standardise, points)
    # The random choices depend only on sizes, so they are tables that a program would hold.
    sample = np.random.default_rng(0).permutation(len(points))[:MAX_POINTS]
    rng = np.random.RandomState(0)
    count = min(classes, len(sample))
    seeds = np.array([rng.choice(sample, count, replace=False) for _ in range(RESTARTS)])
    centres = np.empty((count, points.shape[1]))
    found = await runner.run(best_centres, points, sample, seeds, centres)
    labels = np.empty(len(points), np.uint8)
    await runner.run(assign, points, centres[:found], labels)
    return labels


@kernel
def standardise(points: Array) -> None:
    """Subtract each coordinate's mean, and divide them all by the greatest standard deviation."""
    count, dimensions = points.shape
    greatest = 0.0
    for d in range(dimensions):
        total = 0.0
        for n in range(count):
            total += points[n, d]
        mean = total / count
        squares = 0.0
        for n in range(count):
            deviation = points[n, d] - mean
            points[n, d] = deviation
            squares += deviation * deviation
        greatest = max(greatest, squares)
    if greatest > 0:
        scale = math.sqrt(count / greatest)
        for n in range(count):
            for d in range(dimensions):
                points[n, d] *= scale


@kernel
def nearest(point: Array, centres: Array, count: int) -> tuple[int, float]:
    """Return the nearest of the first `count` centres, and the square of its distance."""
    best, least = 0, math.inf
    for k in range(count):
        square = 0.0
        for d in range(len(point)):
            step = point[d] - centres[k, d]
            square += step * step
        if square < least:
            best, least = k, square
    return best, least


@kernel
def move_centres(points: Array, sample: Array, centres: Array, count: int) -> tuple[int, float]:
    """Move each centre to the mean of the sample's points that are nearest to it.

    One with no points is dropped. Return how many remain, and the mean distance before the move.
    """
    dimensions = points.shape[1]
    sums = np.zeros((count, dimensions))
    members = np.zeros(count)
    distance = 0.0
    for n in sample:
        point = points[n]
        k, square = nearest(point, centres, count)
        distance += math.sqrt(square)
        members[k] += 1.0
        for d in range(dimensions):
            sums[k, d] += point[d]
    kept = 0
    for k in range(count):
        if members[k] > 0:
            for d in range(dimensions):
                centres[kept, d] = sums[k, d] / members[k]
            kept += 1
    return kept, distance / len(sample)


@kernel
def best_centres(points: Array, sample: Array, seeds: Array, best: Array) -> int:
    """Run k-means from each row of `seeds`, and keep the tightest centres. Return their number."""
    classes, dimensions = best.shape
    centres = np.empty((classes, dimensions))
    found, least = 0, math.inf
    for restart in range(len(seeds)):
        for k in range(classes):
            for d in range(dimensions):
                centres[k, d] = points[seeds[restart, k], d]
        before = math.inf
        count, distance = move_centres(points, sample, centres, classes)
        while abs(before - distance) > SETTLED:
            before = distance
            count, distance = move_centres(points, sample, centres, count)
        if distance < least:
            found, least = count, distance
            copy_in_order(centres, count, best)
    return found


@kernel
def copy_in_order(centres: Array, count: int, ordered: Array) -> None:
    """Copy the first `count` centres, in order of their first coordinate."""
    for k in range(count):
        rank = 0
        for other in range(count):
            if centres[other, 0] < centres[k, 0] or (
                centres[other, 0] == centres[k, 0] and other < k
            ):
                rank += 1
        for d in range(centres.shape[1]):
            ordered[rank, d] = centres[k, d]


@kernel
def assign(points: Array, centres: Array, labels: Array) -> None:
    """Label each point with its nearest centre."""
    for n in range(len(points)):
        k, _ = nearest(points[n], centres, len(centres))
        labels[n] = k


@kernel
def divide_by_scatter(grid: Array) -> None:
    """Divide each coordinate of a grid of points by its median step between adjacent points."""
    down, across, dimensions = grid.shape
    steps = np.empty(2 * down * across)
    for d in range(dimensions):
        count = 0
        for i in range(down):
            for j in range(across):
                if i > 0:
                    steps[count] = abs(grid[i, j, d] - grid[i - 1, j, d])
                    count += 1
                if j > 0:
                    steps[count] = abs(grid[i, j, d] - grid[i, j - 1, d])
                    count += 1
        median = (select(steps, count, (count - 1) // 2) + select(steps, count, count // 2)) / 2
        if median > 0:
            for i in range(down):
                for j in range(across):
                    grid[i, j, d] /= median


@kernel
def select(values: Array, count: int, rank: int) -> float:
    """Return the value of this rank, from 0, among the first `count`. They are left reordered."""
    low, high = 0, count - 1
    while low < high:
        pivot = values[rank]
        left, right = low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left += 1
                right -= 1
        if right < rank:
            low = left
        if left > rank:
            high = right
    return float(values[rank])
