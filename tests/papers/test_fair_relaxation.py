"""Relaxation, seaming and refitting cost at most 1.25 times what plain loops do on a T800.

Each yardstick is written for two classes and for one order, with its neighbours spelt out. Labels
are spins of ±1 inside a margin of zeros, and a pixel is tested again only if a neighbour changed.
"""

import math

import numpy as np
import pytest
from segmentation.field_references import EARTH, FIG_10, FIG_10_PRIOR, GRASS

import archsim
from archsim.counting import counted, directly
from archsim.segmentation import scenes
from archsim.segmentation.fields import Field, Prior, data_terms, refit
from archsim.segmentation.relaxation import RelaxationOptions, corners, relax, seam_corner

T800 = archsim.processor("t800-20")
NOISE = [Field(-20, 1600), Field(20, 1600)]
GRASS_AND_EARTH = [GRASS, EARTH]


def assert_fair(shipped, plain):
    print(f"shipped {T800.cycles(shipped):,}, plain {T800.cycles(plain):,}")
    assert T800.cycles(shipped) <= 1.25 * T800.cycles(plain)


def scene(fields, side=64, in_bytes=False):
    truth = scenes.sinusoid((side, side))
    image = scenes.compose(truth, fields, np.random.default_rng(0))
    return np.rint(image).clip(0, 255).astype(np.uint8) if in_bytes else image, truth


def in_blocks(labels, side):
    return labels[side // 2 :: side, side // 2 :: side].repeat(side, 0).repeat(side, 1)


def parameters(field):
    """Return four β, the mean, the mean of an uncentred residual, 1/2σ² and the peak."""
    beta = np.pad(field.beta, (0, 4 - len(field.beta)))
    level = field.mean * (1 - 2 * beta.sum())
    peak = -math.log(2 * math.pi * field.variance) / 2
    return (*map(float, beta), float(field.mean), float(level), 0.5 / field.variance, peak)


@archsim.kernel
def border_score(x, i, j, field, order):
    b0, b1, b2, b3, mean, _, half, peak = field
    north, south, west, east = i > 0, i < len(x) - 1, j > 0, j < x.shape[1] - 1
    e = x[i, j] - mean
    e -= b0 * ((x[i - 1, j] - mean if north else 0.0) + (x[i + 1, j] - mean if south else 0.0))
    e -= b1 * ((x[i, j - 1] - mean if west else 0.0) + (x[i, j + 1] - mean if east else 0.0))
    if order == 2:
        e -= b2 * (x[i - 1, j - 1] - mean if north and west else 0.0)
        e -= b2 * (x[i + 1, j + 1] - mean if south and east else 0.0)
        e -= b3 * (x[i - 1, j + 1] - mean if north and east else 0.0)
        e -= b3 * (x[i + 1, j - 1] - mean if south and west else 0.0)
    return peak - half * e**2


@archsim.kernel
def plain_scores(x, zero, one, order, scores):
    a0, a1, a2, a3, _, a_level, a_half, a_peak = zero
    b0, b1, b2, b3, _, b_level, b_half, b_peak = one
    height, width = x.shape
    for i in range(height):
        row, zeros, ones = x[i], scores[0, i], scores[1, i]
        if order == 0:
            for j in range(width):
                zeros[j] = a_peak - a_half * (row[j] - a_level) ** 2
                ones[j] = b_peak - b_half * (row[j] - b_level) ** 2
            continue
        is_inner = 0 < i < height - 1
        for j in range(0, width, width - 1 if is_inner else 1):
            zeros[j] = border_score(x, i, j, zero, order)
            ones[j] = border_score(x, i, j, one, order)
        if not is_inner:
            continue
        up, down = x[i - 1], x[i + 1]
        if order == 1:
            for j in range(1, width - 1):
                y, v, h = float(row[j]), float(up[j] + down[j]), float(row[j - 1] + row[j + 1])
                zeros[j] = a_peak - a_half * (y - a_level - a0 * v - a1 * h) ** 2
                ones[j] = b_peak - b_half * (y - b_level - b0 * v - b1 * h) ** 2
        else:
            for j in range(1, width - 1):
                y, v, h = float(row[j]), float(up[j] + down[j]), float(row[j - 1] + row[j + 1])
                f, r = float(up[j - 1] + down[j + 1]), float(up[j + 1] + down[j - 1])
                zeros[j] = a_peak - a_half * (y - a_level - a0 * v - a1 * h - a2 * f - a3 * r) ** 2
                ones[j] = b_peak - b_half * (y - b_level - b0 * v - b1 * h - b2 * f - b3 * r) ** 2


@pytest.mark.parametrize(
    ("fields", "in_bytes"),
    [(NOISE, False), (FIG_10, False), (GRASS_AND_EARTH, False), (GRASS_AND_EARTH, True)],
)
def test_data_terms(fields, in_bytes):
    image, _ = scene(fields, in_bytes=in_bytes)
    found, work = counted(data_terms, image, fields)
    scores = np.empty((2, 64, 64))
    plain = archsim.count(plain_scores, image, *map(parameters, fields), fields[0].order, scores)
    np.testing.assert_allclose(found, scores)
    assert_fair(work["main"], plain)


@archsim.kernel
def threshold(scores, spins):
    width = scores.shape[2]
    for i in range(scores.shape[1]):
        zeros, ones, row = scores[0, i], scores[1, i], spins[i + 2]
        for j in range(width):
            row[j + 2] = 1 if ones[j] > zeros[j] else -1


@archsim.kernel
def double(coarse, spins):
    width = coarse.shape[1] - 2
    for i in range(2, len(coarse) - 2):
        blocks, upper, lower = coarse[i], spins[2 * i - 2], spins[2 * i - 1]
        for n in range(2, width):
            j = n + n
            upper[j - 2] = upper[j - 1] = lower[j - 2] = lower[j - 1] = blocks[n]


@archsim.kernel
def settle_order_2(scores, spins, near, diagonal, stale):
    width = scores.shape[2] + 2
    changed = True
    while changed:
        changed = False
        for code in range(4):
            for i in range(2, len(spins) - 2):
                zeros, ones = scores[0, i - 2], scores[1, i - 2]
                up, row, down = spins[i - 1], spins[i], spins[i + 1]
                over, flags, under = stale[i - 1], stale[i], stale[i + 1]
                for j in range(2 + ((code - 2 * i) & 3), width, 4):
                    if flags[j]:
                        flags[j] = False
                        odds = (
                            near * (up[j] + down[j] + row[j - 1] + row[j + 1])
                            + diagonal * (up[j - 1] + up[j + 1] + down[j - 1] + down[j + 1])
                            + ones[j - 2]
                            - zeros[j - 2]
                        )
                        if odds < 0 if row[j] > 0 else odds > 0:
                            row[j] = -row[j]
                            over[j - 1] = over[j] = over[j + 1] = flags[j - 1] = True
                            under[j - 1] = under[j] = under[j + 1] = flags[j + 1] = True
                            changed = True


@archsim.kernel
def spin_sum(a, b, c, d, e, j):
    """Sum the 24 neighbours of order 5, in rows a to e."""
    total = a[j - 2] + a[j - 1] + a[j] + a[j + 1] + a[j + 2] + c[j - 2] + c[j - 1]
    total += b[j - 2] + b[j - 1] + b[j] + b[j + 1] + b[j + 2] + c[j + 1] + c[j + 2]
    total += d[j - 2] + d[j - 1] + d[j] + d[j + 1] + d[j + 2]
    return total + e[j - 2] + e[j - 1] + e[j] + e[j + 1] + e[j + 2]


@archsim.kernel
def mark_square(stale, i, j):
    for m in range(i - 2, i + 3):
        flags = stale[m]
        flags[j - 2] = flags[j - 1] = flags[j] = flags[j + 1] = flags[j + 2] = True
    stale[i, j] = False


@archsim.kernel
def settle_order_5(scores, spins, sums, stale):
    """Keep the sum of the 5x5 spins around each pixel, and update it when one of them flips."""
    width = scores.shape[2] + 2
    for i in range(2, len(spins) - 2):
        a, b, c, d, e = spins[i - 2], spins[i - 1], spins[i], spins[i + 1], spins[i + 2]
        near = sums[i]
        p, q = 0, 0
        r, s = a[2] + b[2] + c[2] + d[2] + e[2], a[3] + b[3] + c[3] + d[3] + e[3]
        for j in range(2, width):
            k = j + 2
            t = a[k] + b[k] + c[k] + d[k] + e[k]
            near[j] = p + q + r + s + t
            p, q, r, s = q, r, s, t
    changed = True
    while changed:
        changed = False
        for code in range(9):
            for i in range(2, len(spins) - 2):
                zeros, ones = scores[0, i - 2], scores[1, i - 2]
                flags, row, near = stale[i], spins[i], sums[i]
                for j in range(2 + (code - 3 * (i - 2)) % 9, width, 9):
                    if flags[j]:
                        flags[j] = False
                        own = row[j]
                        odds = 0.5 * (near[j] - own) + ones[j - 2] - zeros[j - 2]
                        if odds < 0 if own > 0 else odds > 0:
                            row[j] = -own
                            own += own
                            for m in range(i - 2, i + 3):
                                line = sums[m]
                                for n in range(j - 2, j + 3):
                                    line[n] -= own
                            mark_square(stale, i, j)
                            changed = True


def blank_spins(scores):
    return np.zeros(np.add(scores.shape[1:], 4), np.int8)


def all_stale(spins):
    return np.ones(spins.shape, bool)


def labels_of(spins):
    return spins[2:-2, 2:-2] > 0


@pytest.mark.parametrize(
    ("fields", "prior"),
    [(NOISE, Prior.isotropic(2, 1.5)), (FIG_10, FIG_10_PRIOR), (GRASS_AND_EARTH, FIG_10_PRIOR)],
)
def test_relaxing_pixels(fields, prior):
    image, _ = scene(fields)
    found, work = counted(relax, image, fields, RelaxationOptions(prior=prior, block=1))
    scores = directly(data_terms, image, fields)
    spins = blank_spins(scores)
    plain = archsim.count(threshold, scores, spins)
    weights = prior.b[0] / 2, prior.b[2] / 2
    plain += archsim.count(settle_order_2, scores, spins, *weights, all_stale(spins))
    np.testing.assert_array_equal(found, labels_of(spins))
    assert_fair(work["relax"], plain)


def test_relaxing_from_blocks():
    image, _ = scene(GRASS_AND_EARTH, 128)
    found, work = counted(relax, image, GRASS_AND_EARTH)
    scores = directly(data_terms, image, GRASS_AND_EARTH)
    plain = archsim.Work()
    coarse = None
    for side in 8, 4, 2, 1:
        sums = scores.reshape(2, 128 // side, side, -1, side).sum(axis=(2, 4))
        spins = blank_spins(sums)
        if coarse is None:
            plain += archsim.count(threshold, sums, spins)
        else:
            plain += archsim.count(double, coarse, spins)
        if side > 1:
            weights = side / 2, 0.7 * side / 2
            plain += archsim.count(settle_order_2, sums, spins, *weights, all_stale(spins))
        else:
            room = np.zeros(spins.shape, np.int32)
            plain += archsim.count(settle_order_5, sums, spins, room, all_stale(spins))
        coarse = spins
    np.testing.assert_array_equal(found, labels_of(spins))
    assert_fair(work["relax"], plain)


@archsim.kernel
def flip_near_ties(scores, spins, near, diagonal, after):
    width = scores.shape[2] + 2
    for i in range(2, len(spins) - 2):
        zeros, ones, new = scores[0, i - 2], scores[1, i - 2], after[i]
        up, row, down = spins[i - 1], spins[i], spins[i + 1]
        for j in range(2, width):
            odds = (
                near * (up[j] + down[j] + row[j - 1] + row[j + 1])
                + diagonal * (up[j - 1] + up[j + 1] + down[j - 1] + down[j + 1])
                + ones[j - 2]
                - zeros[j - 2]
            )
            new[j] = -row[j] if abs(odds) <= 2 else row[j]


@archsim.kernel
def pseudo_likelihood(scores, spins, near, diagonal):
    table = np.empty((9, 9))  # by the sums of the near and of the diagonal spins
    for m in range(9):
        for n in range(9):
            table[m, n] = math.log(1 + math.exp(-near * (m - 4) - diagonal * (n - 4)))
    width = scores.shape[2] + 2
    total = 0.0
    for i in range(2, len(spins) - 2):
        zeros, ones = scores[0, i - 2], scores[1, i - 2]
        up, row, down = spins[i - 1], spins[i], spins[i + 1]
        for j in range(2, width):
            m = up[j] + down[j] + row[j - 1] + row[j + 1]
            n = up[j - 1] + up[j + 1] + down[j - 1] + down[j + 1]
            if row[j] > 0:
                total += ones[j - 2] - table[4 + m, 4 + n]
            else:
                total += zeros[j - 2] - table[4 - m, 4 - n]
    return total


def test_perturbing():
    image, _ = scene(FIG_10)
    options = RelaxationOptions(prior=FIG_10_PRIOR, block=1, perturbations=4)
    history = []
    _, work = counted(relax, image, FIG_10, options, history=history)
    scores = directly(data_terms, image, FIG_10)
    spins = np.pad(2 * history[1].labels.astype(np.int8) - 1, 2)
    weights = 1.0, 0.15
    _, plain = pseudo_likelihood.measure(scores, spins, *weights)
    for stage in history[2:]:
        before, spins = spins, blank_spins(scores)
        plain += archsim.count(flip_near_ties, scores, before, *weights, spins)
        plain += archsim.count(settle_order_2, scores, spins, *weights, all_stale(spins))
        likelihood, done = pseudo_likelihood.measure(scores, spins, *weights)
        plain += done
        np.testing.assert_array_equal(stage.labels, labels_of(spins))
        assert stage.pseudo_likelihood == pytest.approx(likelihood)
    assert len(history) == 6
    assert_fair(work["perturb"], plain)


@archsim.kernel
def is_mixed(labels):
    first, width = labels[0, 0], labels.shape[1]
    for i in range(len(labels)):
        row = labels[i]
        for j in range(width):
            if row[j] != first:
                return True
    return False


@archsim.kernel
def plain_seam(x, zero, one, spins, stale, known, ratios):
    """Relax the boundary, and score a pixel only when it is first tested."""
    a0, a1, a2, a3, _, a_level, a_half, a_peak = zero
    b0, b1, b2, b3, _, b_level, b_half, b_peak = one
    height, width = x.shape
    busy = np.zeros(height + 4, np.int64)  # the last pass that must look at each row
    for i in range(2, height + 2):
        above, row, over, flags = spins[i - 1], spins[i], stale[i - 1], stale[i]
        for j in range(2, width + 2):
            other = -row[j]
            if row[j - 1] == other:
                flags[j - 1] = flags[j] = True
                busy[i] = 1
            if above[j] == other:
                over[j] = flags[j] = True
                busy[i - 1] = busy[i] = 1
    changed, passes = True, 0
    while changed:
        changed = False
        passes += 1
        for code in range(9):
            for m in range(height):
                i = m + 2
                if busy[i] < passes:
                    continue
                a, b, row, d, e = spins[i - 2], spins[i - 1], spins[i], spins[i + 1], spins[i + 2]
                flags = stale[i]
                for j in range(2 + (code - 3 * m) % 9, width + 2, 9):
                    if not flags[j]:
                        continue
                    flags[j] = False
                    other, n = -row[j], j - 2
                    if b[j] != other != d[j] and row[j - 1] != other != row[j + 1]:
                        continue
                    if not known[m, n]:
                        known[m, n] = True
                        if 0 < m < height - 1 and 0 < n < width - 1:
                            up, mid, down = x[m - 1], x[m], x[m + 1]
                            y, v = float(mid[n]), float(up[n] + down[n])
                            h, f = float(mid[n - 1] + mid[n + 1]), float(up[n - 1] + down[n + 1])
                            r = float(up[n + 1] + down[n - 1])
                            e0 = y - a_level - a0 * v - a1 * h - a2 * f - a3 * r
                            e1 = y - b_level - b0 * v - b1 * h - b2 * f - b3 * r
                            ratios[m, n] = b_peak - b_half * e1**2 - a_peak + a_half * e0**2
                        else:
                            ratios[m, n] = border_score(x, m, n, one, 2)
                            ratios[m, n] -= border_score(x, m, n, zero, 2)
                    odds = 0.5 * spin_sum(a, b, row, d, e, j) + ratios[m, n]
                    if odds > 0 if other > 0 else odds < 0:
                        row[j] = other
                        for near in range(i - 2, i + 3):
                            busy[near] = passes + 1
                        mark_square(stale, i, j)
                        changed = True


def test_seaming():
    image, truth = scene(GRASS_AND_EARTH, 256, in_bytes=True)
    start = in_blocks(truth, 4).astype(np.uint8)
    shipped, plain = archsim.Work(), archsim.Work()
    for corner in corners(image.shape, GRASS_AND_EARTH, 64):
        pixels, labels = image[corner.area].copy(), start[corner.area].copy()
        found, work = counted(seam_corner, corner, pixels, labels)
        shipped = sum(work.values(), shipped)
        spins = np.pad(2 * labels.astype(np.int8) - 1, 2)
        mixed, done = is_mixed.measure(labels)
        plain += done
        if mixed:
            room = np.zeros(spins.shape, bool), np.zeros(pixels.shape, bool), np.zeros(pixels.shape)
            fields = map(parameters, GRASS_AND_EARTH)
            plain += archsim.count(plain_seam, pixels, *fields, spins, *room)
        expected = np.empty_like(start)
        expected[corner.area] = labels_of(spins)
        np.testing.assert_array_equal(found, expected[corner.core])
    assert_fair(shipped, plain)


@archsim.kernel
def plain_refit(x, labels, order, fitted):
    """Give each class its mean, its variance and, at order 1, its two β."""
    height, width = x.shape
    counts, means, sums = np.zeros(2, np.int64), np.zeros(2), np.zeros((2, 7))
    for i in range(height):
        row, classes = x[i], labels[i]
        for j in range(width):
            c = classes[j]
            counts[c] += 1
            means[c] += row[j]
    for c in range(2):
        means[c] /= counts[c]
    if order == 0:
        squares = np.zeros(2)
        for i in range(height):
            row, classes = x[i], labels[i]
            for j in range(width):
                c = classes[j]
                squares[c] += (row[j] - means[c]) ** 2
        for c in range(2):
            fitted[c, 0], fitted[c, 1] = means[c], squares[c] / counts[c]
        return
    for i in range(1, height - 1):
        up, row, down = x[i - 1], x[i], x[i + 1]
        over, classes, under = labels[i - 1], labels[i], labels[i + 1]
        for j in range(1, width - 1):
            c = classes[j]
            if over[j] == c and under[j] == c and classes[j - 1] == c and classes[j + 1] == c:
                mean, s = means[c], sums[c]
                y = row[j] - mean
                v, h = up[j] + down[j] - 2 * mean, row[j - 1] + row[j + 1] - 2 * mean
                s[0] += 1
                s[1] += v**2
                s[2] += v * h
                s[3] += h**2
                s[4] += y * v
                s[5] += y * h
                s[6] += y**2
    for c in range(2):
        s = sums[c]
        determinant = s[1] * s[3] - s[2] ** 2
        b0 = (s[4] * s[3] - s[5] * s[2]) / determinant
        b1 = (s[5] * s[1] - s[4] * s[2]) / determinant
        fitted[c, 0], fitted[c, 1] = means[c], (s[6] - b0 * s[4] - b1 * s[5]) / s[0]
        fitted[c, 2], fitted[c, 3] = b0, b1


@pytest.mark.parametrize("fields", [NOISE, FIG_10])
def test_refitting(fields):
    image, truth = scene(fields)
    labels = in_blocks(truth, 4).astype(np.uint8)
    found, work = counted(refit, image, labels, fields)
    fitted = np.empty((2, 2 + len(fields[0].beta)))
    plain = archsim.count(plain_refit, image, labels, fields[0].order, fitted)
    np.testing.assert_allclose([[f.mean, f.variance, *f.beta] for f in found], fitted)
    assert_fair(work["main"], plain)
