"""The hierarchy as a programmer would write it for one case: the yardsticks for its cost.

Each kernel is special to two classes, or to one order, wherever that is quicker. Whole windows are
assumed. What the functions here do between kernels is free, which favours the yardstick.
"""

import math
from itertools import product

import numpy as np
from scipy.ndimage import binary_dilation

import archsim
from archsim import kernel
from archsim.segmentation.hierarchy import level_terms

T800 = archsim.processor("t800-20")


class Clock:
    """Runs kernels, and adds up their cycles on a T800."""

    def __init__(self):
        self.work = archsim.Work()

    def __call__(self, function, *args):
        result, work = function.measure(*args)
        self.work += work
        return result

    @property
    def cycles(self):
        return T800.cycles(self.work)


@kernel
def leaves(x, b0, b1, b2, b3, W, R, D, DR, DL):
    n = len(x) // 2
    for i in range(n):
        u = x[2 * i]
        v = x[2 * i + 1]
        for j in range(n):
            p = 2 * j
            a = u[p]
            b = u[p + 1]
            c = v[p]
            d = v[p + 1]
            W[i, j] = (
                a * a
                + b * b
                + c * c
                + d * d
                + b0 * (a * b + c * d)
                + b1 * (a * c + b * d)
                + b2 * (a * d)
                + b3 * (b * c)
            )
            if j + 1 < n:
                e = u[p + 2]
                f = v[p + 2]
                R[i, j] = b0 * (b * e + d * f) + b2 * (b * f) + b3 * (d * e)
            if i + 1 < n:
                w = x[2 * i + 2]
                e = w[p]
                f = w[p + 1]
                D[i, j] = b1 * (c * e + d * f) + b2 * (c * f) + b3 * (d * e)
                if j + 1 < n:
                    DR[i, j] = b2 * (d * w[p + 2])
                if j > 0:
                    DL[i, j] = b3 * (c * w[p - 1])


@kernel
def level(W, R, D, DR, DL, W2, R2, D2, DR2, DL2):
    n = len(W2)
    for i in range(n):
        for j in range(n):
            r = 2 * i
            c = 2 * j
            s = r + 1
            t = c + 1
            W2[i, j] = (
                W[r, c]
                + W[r, t]
                + W[s, c]
                + W[s, t]
                + 2.0 * (R[r, c] + R[s, c] + D[r, c] + D[r, t] + DR[r, c] + DL[r, t])
            )
            if j + 1 < n:
                R2[i, j] = R[r, t] + R[s, t] + DR[r, t] + DL[r, t + 1]
            if i + 1 < n:
                D2[i, j] = D[s, c] + D[s, t] + DR[s, c] + DL[s, t]
                if j + 1 < n:
                    DR2[i, j] = DR[s, t]
                if j > 0:
                    DL2[i, j] = DL[s, c]


def ring(clock, x, beta):
    """Return the five kinds of term at each level, from the leaves up, for a second-order field."""
    n = len(x) // 2
    down, across, falling, rising = -beta
    levels = [[np.zeros((n, n)) for _ in range(5)]]
    clock(leaves, x, across, down, falling, rising, *levels[0])
    while n > 1:
        n //= 2
        levels.append([np.zeros((n, n)) for _ in range(5)])
        clock(level, *levels[-2], *levels[-1])
    return levels


@kernel
def subtract(pixels, mean, x):
    n = len(pixels)
    for i in range(n):
        row = pixels[i]
        out = x[i]
        for j in range(n):
            out[j] = row[j] - mean


@kernel
def subtract_quadric(pixels, g, x):
    n = len(pixels)
    for i in range(n):
        row = pixels[i]
        out = x[i]
        mean = g[0] + i * (g[1] + i * g[4])
        step = g[2] + i * g[3] + g[5]
        bend = 2 * g[5]
        for j in range(n):
            out[j] = row[j] - mean
            mean += step
            step += bend


@kernel
def mirrored(pixels, padded):
    n = len(pixels)
    for i in range(n + 4):
        source = abs(i - 2)
        row = pixels[source if source < n else 2 * n - 2 - source]
        out = padded[i]
        for j in range(n):
            out[j + 2] = row[j]
        for j in range(2):
            out[j] = row[2 - j]
            out[n + 2 + j] = row[n - 2 - j]


@kernel
def residuals(p, offset, pairs, b0, b1, b2, b3, b4, b5, b6, b7, b8, b9, b10, b11, x):
    """Order 2 or 5, straight from the mirrored bytes."""
    n = len(x) + 2
    for i in range(2, n):
        t, u, v, w, y = p[i - 2], p[i - 1], p[i], p[i + 1], p[i + 2]
        out = x[i - 2]
        for j in range(2, n):
            e = v[j] - offset - b0 * (w[j] + u[j]) - b1 * (v[j + 1] + v[j - 1])
            e -= b2 * (w[j + 1] + u[j - 1]) + b3 * (w[j - 1] + u[j + 1])
            if pairs > 4:
                e -= b4 * (y[j] + t[j]) + b5 * (v[j + 2] + v[j - 2])
                e -= b6 * (y[j + 1] + t[j - 1]) + b7 * (y[j - 1] + t[j + 1])
                e -= b8 * (w[j + 2] + u[j - 2]) + b9 * (w[j - 2] + u[j + 2])
                e -= b10 * (y[j + 2] + t[j - 2]) + b11 * (y[j - 2] + t[j + 2])
            out[j - 2] = e


def centre(clock, pixels, textures, functional):
    """Return a window less each class's mean, or under PL-all its residuals."""
    centred = np.zeros((len(textures.terms), *pixels.shape))
    if functional == "PL-all":
        padded = np.empty(np.add(pixels.shape, 4), pixels.dtype)
        clock(mirrored, pixels, padded)
    for k, x in enumerate(centred):
        mean, beta = textures.mean[0, 0, k], textures.beta[0, 0, k]
        if functional == "PL-all":
            clock(residuals, padded, mean[0] * (1 - 2 * beta.sum()), textures.pairs[k], *beta, x)
        elif textures.terms[k] > 1:
            clock(subtract_quadric, pixels, mean, x)
        else:
            clock(subtract, pixels, mean[0], x)
    return centred


# A grid of labels has a border of two blocks, which belong to no class.
NOBODY, UNDECIDED = 9, 2


@kernel
def split(old, new, todo):
    found = 0
    n = len(old) - 2
    for i in range(2, n):
        up, row, down = old[i - 1], old[i], old[i + 1]
        upper, lower = new[2 * i - 2], new[2 * i - 1]
        for j in range(2, n):
            own = row[j]
            c = 2 * j - 2
            upper[c] = upper[c + 1] = lower[c] = lower[c + 1] = own
            other = 1 - own
            if (
                own == UNDECIDED
                or up[j - 1] == other
                or up[j] == other
                or up[j + 1] == other
                or row[j - 1] == other
                or row[j + 1] == other
                or down[j - 1] == other
                or down[j] == other
                or down[j + 1] == other
            ):
                todo[found, 0] = 2 * i - 4
                todo[found, 1] = c - 2
                found += 1
    return found


@kernel
def score_sixteen(a, b, c, d, ab, ac, ad, bc, bd, cd, constants, scale, scores):
    scores[0] = 0.0
    scores[1] = a
    scores[2] = b
    scores[3] = a + b + ab
    scores[4] = c
    scores[5] = a + c + ac
    scores[6] = b + c + bc
    scores[7] = scores[3] + c + ac + bc
    scores[8] = d
    scores[9] = a + d + ad
    scores[10] = b + d + bd
    scores[11] = scores[3] + d + ad + bd
    scores[12] = c + d + cd
    scores[13] = scores[5] + d + ad + cd
    scores[14] = scores[6] + d + bd + cd
    scores[15] = scores[7] + d + ad + bd + cd
    for group in range(1, 16):
        scores[group] = constants[group] - scale * scores[group]


@kernel
def surround(labels, k, t, i, j):
    """Sum the between terms of block (i, j) with the blocks of class k."""
    up, row, down, own = labels[i + 1], labels[i + 2], labels[i + 3], t[i, j]
    total = 0.0
    if down[j + 2] == k:
        total += own[1]
    if row[j + 3] == k:
        total += own[2]
    if down[j + 3] == k:
        total += own[3]
    if down[j + 1] == k:
        total += own[4]
    if up[j + 2] == k:
        total += t[i - 1, j, 1]
    if row[j + 1] == k:
        total += t[i, j - 1, 2]
    if up[j + 1] == k:
        total += t[i - 1, j - 1, 3]
    if up[j + 3] == k:
        total += t[i - 1, j + 1, 4]
    return own[0] + 2 * total


@kernel
def by_terms(labels, k, i, j, t, constants, scale, scores):
    a, b = surround(labels, k, t, i, j), surround(labels, k, t, i, j + 1)
    c, d = surround(labels, k, t, i + 1, j), surround(labels, k, t, i + 1, j + 1)
    nw, ne = t[i, j], t[i, j + 1]
    ab, ac, ad = 2 * nw[2], 2 * nw[1], 2 * nw[3]
    bc, bd, cd = 2 * ne[4], 2 * ne[1], 2 * t[i + 1, j, 2]
    score_sixteen(a, b, c, d, ab, ac, ad, bc, bd, cd, constants, scale, scores)


@kernel
def pixel_surround(labels, k, x, w, reach, i, j):
    """`w[2 + down, 2 + right]` is the doubled weight at a lag, and at no lag the plain one."""
    total = w[2, 2] * x[i, j]
    if reach == 1:
        up, row, down = labels[i + 1], labels[i + 2], labels[i + 3]
        if up[j + 1] == k:
            total += w[1, 1] * x[i - 1, j - 1]
        if up[j + 2] == k:
            total += w[1, 2] * x[i - 1, j]
        if up[j + 3] == k:
            total += w[1, 3] * x[i - 1, j + 1]
        if row[j + 1] == k:
            total += w[2, 1] * x[i, j - 1]
        if row[j + 3] == k:
            total += w[2, 3] * x[i, j + 1]
        if down[j + 1] == k:
            total += w[3, 1] * x[i + 1, j - 1]
        if down[j + 2] == k:
            total += w[3, 2] * x[i + 1, j]
        if down[j + 3] == k:
            total += w[3, 3] * x[i + 1, j + 1]
    else:
        for v in range(5):
            row = labels[i + v]
            for u in range(5):
                if row[j + u] == k:
                    total += w[v, u] * x[i + v - 2, j + u - 2]
    return total * x[i, j]


@kernel
def by_pixels(labels, k, i, j, x, w, reach, constants, scale, scores):
    a = pixel_surround(labels, k, x, w, reach, i, j)
    b = pixel_surround(labels, k, x, w, reach, i, j + 1)
    c = pixel_surround(labels, k, x, w, reach, i + 1, j)
    d = pixel_surround(labels, k, x, w, reach, i + 1, j + 1)
    p, q, r, s = x[i, j], x[i, j + 1], x[i + 1, j], x[i + 1, j + 1]
    ab, ac, ad = w[2, 3] * p * q, w[3, 2] * p * r, w[3, 3] * p * s
    bc, bd, cd = w[3, 1] * q * r, w[3, 2] * q * s, w[2, 3] * r * s
    score_sixteen(a, b, c, d, ab, ac, ad, bc, bd, cd, constants, scale, scores)


@kernel
def correct(labels, k, top, left, shift, x, beta, scale, scores):
    """Give back the squared prediction of each pixel that is outside a group, at order 2."""
    side = 1 << shift
    parts, predictions = np.empty(5), np.empty(16)
    for i in range(top * side - 1, (top + 2) * side + 1):
        inland_row = 0 < (i & (side - 1)) < side - 1
        for j in range(left * side - 1, (left + 2) * side + 1):
            if inland_row and 0 < (j & (side - 1)) < side - 1:
                continue
            own = labels[(i >> shift) + 2, (j >> shift) + 2]
            if own == k:
                continue
            parts[0] = parts[1] = parts[2] = parts[3] = parts[4] = 0.0
            for v in range(3):
                row = labels[((i + v - 1) >> shift) + 2]
                for u in range(3):
                    label = row[((j + u - 1) >> shift) + 2]
                    if label == k or (label < 0 and label != own):
                        parts[max(-label, 0)] += beta[v, u] * x[i + v - 1, j + u - 1]
            bit = 1 << (-1 - own) if own < 0 else 0
            predictions[0] = parts[0]
            for q in range(4):
                size = 1 << q
                if size == bit:
                    continue
                part = parts[q + 1]
                for group in range(size):
                    if not group & bit:
                        predictions[group | size] = predictions[group] + part
            for group in range(16):
                if not group & bit:
                    scores[group] += scale * predictions[group] ** 2


@kernel
def mark(labels, i, j, kept):
    """Take a parent's labels out, so that it is not its own surround."""
    upper, lower = labels[i + 2], labels[i + 3]
    kept[0], kept[1], kept[2], kept[3] = upper[j + 2], upper[j + 3], lower[j + 2], lower[j + 3]
    upper[j + 2], upper[j + 3], lower[j + 2], lower[j + 3] = -1, -2, -3, -4


@kernel
def pick(scores, old, new, i, j):
    """Try the 16 labellings of two classes."""
    zero, one = scores[0], scores[1]
    best = 15 if old == 1 else 0
    most = zero[15 - best] + one[best]
    for group in range(16):
        total = zero[15 - group] + one[group]
        if total > most:
            most = total
            best = group
    upper, lower = new[i + 2], new[i + 3]
    upper[j + 2], upper[j + 3] = best & 1, best >> 1 & 1
    lower[j + 2], lower[j + 3] = best >> 2 & 1, best >> 3


@kernel
def paint(labels, side, pixels):
    n = len(labels) - 4
    for i in range(len(pixels)):
        row, out = labels[i // side + 2], pixels[i]
        if side == 1:
            for j in range(n):
                out[j] = row[j + 2]
        elif side == 4:
            for block in range(n):
                j = 4 * block
                out[j] = out[j + 1] = out[j + 2] = out[j + 3] = row[block + 2]
        else:
            for block in range(n):
                label = row[block + 2]
                start = block * side
                end = start + side
                for j in range(start, end):
                    out[j] = label


@kernel
def number_regions(labels, width, held, regions, stack, sizes, owners):
    """Flood the flattened labels, and return how many regions the held classes have."""
    for at in range(len(regions)):
        regions[at] = -1
    count = 0
    for seed in range(2 * width, len(labels) - 2 * width):
        label = labels[seed]
        if label != NOBODY and regions[seed] < 0 and held[label]:
            regions[seed] = count
            stack[0] = seed
            depth = 1
            size = 0
            while depth:
                depth -= 1
                size += 1
                at = stack[depth]
                for beside in (at - width, at + width, at - 1, at + 1):
                    if labels[beside] == label and regions[beside] < 0:
                        regions[beside] = count
                        stack[depth] = beside
                        depth += 1
            sizes[count], owners[count] = size, label
            count += 1
    return count


class Stage:
    """Scores the parents of one stage, from the shipped terms and models."""

    def __init__(self, clock, evidence, side):
        self.clock, self.evidence, self.side = clock, evidence, side

    def scores(self, labels, i, j):
        _, x, terms, models, options = self.evidence
        constants = models.constants[models.stages.index(self.side), 0, 0]
        scores, kept = np.empty((2, 16)), np.empty(4, np.int64)
        self.clock(mark, labels, i, j, kept)
        for k in range(2):
            weigh = constants[k], models.scales[k], scores[k]
            if self.side > 1:
                level = level_terms(terms, options.window // self.side)[k]
                self.clock(by_terms, labels, k, i, j, level, *weigh)
            else:
                w = stencil(options.lags, models.coefficients[k, 5::2], 2)
                w[2, 2] = models.coefficients[k, 2]
                self.clock(by_pixels, labels, k, i, j, x[k], w, options.lags.max(), *weigh)
            if options.functional == "PL":
                beta = stencil(models.textures.offsets, models.textures.beta[0, 0, k], 1)
                shift = self.side.bit_length() - 1
                self.clock(correct, labels, k, i, j, shift, x[k], beta, *weigh[1:])
        labels[i + 2 : i + 4, j + 2 : j + 4] = kept.reshape(2, 2)
        return scores

    def grow(self, parents):
        labels = np.full((2 * len(parents) - 4,) * 2, NOBODY)
        todo = np.empty((parents.size, 2), np.int64)
        found = self.clock(split, parents, labels, todo)
        before = labels.copy()
        for i, j in todo[:found]:
            self.clock(pick, self.scores(before, i, j), before[i + 2, j + 2], labels, i, j)
        return labels

    def regions(self, labels):
        held = np.isin([0, 1], self.evidence.options.connected)
        regions, stack, sizes, owners = np.empty((4, labels.size), np.int64)
        flat = labels.reshape(-1)
        count = self.clock(number_regions, flat, len(labels), held, regions, stack, sizes, owners)
        return regions.reshape(labels.shape), sizes[:count], owners[:count]

    def flipped(self, labels, blocks):
        """Return the gain of giving some blocks to the other class, and the new labels."""
        labels, gain = labels.copy(), 0.0
        for i, j in blocks:
            top, left = i & -2, j & -2
            zero, one = self.scores(labels, top - 2, left - 2)
            for sign in -1, 1:
                group = labels[top : top + 2, left : left + 2].ravel() @ (1, 2, 4, 8)
                gain += sign * (zero[15 - group] + one[group])
                labels[i, j] ^= sign < 0
        return gain, labels

    def connect(self, labels):
        while True:
            regions, sizes, owners = self.regions(labels)
            strays = [n for n, owner in enumerate(owners) if (owners == owner).sum() > 1]
            if not strays:
                return labels
            stray = min(strays, key=lambda n: sizes[n])
            region, own = regions == stray, labels == owners[stray]
            between = binary_dilation(region) & binary_dilation(own & ~region)
            bridges = np.argwhere(between & (labels == 1 - owners[stray]))
            if not len(bridges):
                labels = labels ^ region
                continue
            most, best = self.flipped(labels, np.argwhere(region))
            for bridge in bridges:
                gain, trial = self.flipped(labels, [bridge])
                if gain >= most and len(self.regions(trial)[1]) < len(sizes):
                    most, best = gain, trial
            labels = best


def stencil(lags, weights, reach):
    table = np.zeros((2 * reach + 1,) * 2)
    for sign in 1, -1:
        table[tuple((reach + sign * lags).T)] = weights
    return table


def decide(clock, evidence_of_stages):
    """Return the labels of a window of two classes, given the evidence at each stage."""
    options = evidence_of_stages[0].options
    across = options.window // (2 * options.stages[0])
    labels = np.pad(np.full((across, across), UNDECIDED), 2, constant_values=NOBODY)
    for side, evidence in zip(options.stages, evidence_of_stages, strict=True):
        stage = Stage(clock, evidence, side)
        labels = stage.grow(labels)
        if options.connected:
            labels = stage.connect(labels)
    pixels = np.empty((options.window, options.window), np.uint8)
    clock(paint, labels, side, pixels)
    return pixels


@kernel
def sum_levels(pixels, labels, side, sums):
    """Count each class's pixels, and sum them and their squares."""
    for row in range(len(labels) - 2):
        for column in range(len(labels) - 2):
            total = squares = 0.0
            left = column * side
            right = left + side
            for i in range(row * side, (row + 1) * side):
                line = pixels[i]
                for j in range(left, right):
                    value = float(line[j])
                    total += value
                    squares += value * value
            own = sums[labels[row + 1, column + 1]]
            own[0] += side * side
            own[1] += total
            own[2] += squares


@kernel
def sum_first_order(pixels, labels, side, means, sums):
    """At order 1, a block loses its edge wherever its neighbour is not of its class."""
    for row in range(len(labels) - 2):
        for column in range(len(labels) - 2):
            k = labels[row + 1, column + 1]
            top = row * side + (labels[row, column + 1] != k)
            bottom = (row + 1) * side - (labels[row + 2, column + 1] != k)
            left = column * side + (labels[row + 1, column] != k)
            right = (column + 1) * side - (labels[row + 1, column + 2] != k)
            mean = means[k]
            twice = 2 * mean
            aa = ab = bb = ax = bx = xx = 0.0
            for i in range(top, bottom):
                up, line, down = pixels[i - 1], pixels[i], pixels[i + 1]
                for j in range(left, right):
                    a = up[j] + down[j] - twice
                    b = line[j - 1] + line[j + 1] - twice
                    x = line[j] - mean
                    aa += a * a
                    ab += a * b
                    bb += b * b
                    ax += a * x
                    bx += b * x
                    xx += x * x
            own = sums[k]
            own[0] += (bottom - top) * (right - left)
            own[1] += aa
            own[2] += ab
            own[3] += bb
            own[4] += ax
            own[5] += bx
            own[6] += xx


@kernel
def first_order_determinant(b0, b1, rows, columns):
    across = np.empty(columns)
    for j in range(columns):
        across[j] = 2 * b1 * math.cos(2 * math.pi * j / columns)
    total = 0.0
    for i in range(rows):
        level = 1 - 2 * b0 * math.cos(2 * math.pi * i / rows)
        for j in range(columns):
            total += math.log(level - across[j])
    return total


def adapt(clock, pixels, labels, side, old):
    """Refit two fields of order 0 or 1 to labels by the block, each as (mean, variance, *β)."""
    labels = np.pad(labels, 1, constant_values=NOBODY)
    levels, moments = np.zeros((2, 3)), np.zeros((2, 7))
    clock(sum_levels, pixels, labels, side, levels)
    counts, totals, squares = levels.T
    means = np.where(counts >= 256, totals / counts.clip(1), [field.mean for field in old])
    if old[0].order:
        clock(sum_first_order, pixels, labels, side, means, moments)
    fits = []
    for k, field in enumerate(old):
        count, aa, ab, bb, ax, bx, xx = moments[k]
        variance, beta = field.variance, field.beta
        if count >= 256:
            beta = np.linalg.solve([[aa, ab], [ab, bb]], [ax, bx])
            variance = (xx - beta @ (ax, bx)) / count
            if abs(beta).sum() >= 0.5:
                variance, beta = field.variance, field.beta
        elif not field.order and counts[k] >= 256:
            variance = squares[k] / counts[k] - means[k] ** 2
        if field.order:
            for size in product((side // 2, side), repeat=2):
                clock(first_order_determinant, *beta, *size)
        fits.append((means[k], variance, *beta))
    return fits
