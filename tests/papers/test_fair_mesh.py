"""The factored mesh and window statistics cost at most 1.25 times what plain loops do on a T800.

Each yardstick keeps rows and sums in variables, and does nothing twice.
"""

import math

import numpy as np
import pytest

import archsim
from archsim.counting import counted, directly
from archsim.segmentation import mesh, urban
from archsim.segmentation.urban.statistics import standard_gaussians

T800 = archsim.processor("t800-20")


def assert_fair(shipped, plain):
    print(f"shipped {T800.cycles(shipped):,}, plain {T800.cycles(plain):,}")
    assert T800.cycles(shipped) <= 1.25 * T800.cycles(plain)


@archsim.kernel
def likeliest(chances, bounds):
    best, most = 0, 0.0
    for label in range(len(bounds) - 1):
        total = 0.0
        for q in range(bounds[label], bounds[label + 1]):
            total += chances[q]
        if total > most:
            best, most = label, total
    return best


@archsim.kernel
def chain(b, P, before, pair, H):
    norm = 0.0
    for q in range(len(b)):
        H[q] = 0.0
        for k in range(len(b)):
            pair[q, k] = b[q] * P[q, k] * before[k]
            H[q] += pair[q, k]
        norm += H[q]
    for q in range(len(b)):
        H[q] /= norm
        for k in range(len(b)):
            pair[q, k] /= norm


@archsim.kernel
def plain_labels(model, levels, Ys, Hs, Z, W, behind, labels):
    """Label with look-ahead in one sweep of F. `Hs` holds two rows of marginals."""
    S = len(Z)
    height, width = levels.shape
    for m in range(height):
        marginals, above = Hs[m & 1], Hs[1 - (m & 1)]
        for n in range(width):
            b, H, Y = model.emission[levels[m, n]], marginals[n], Ys[n]
            if m > 0 and n > 0:
                G = above[n - 1]
                for s in range(S):
                    behind[s] = 0.0
                    for r in range(S):
                        ratio, w = Y[r, s] / G[s], W[r, s]
                        for t in range(S):
                            w[t] = ratio * Z[t, s]
                norm = 0.0
                for q in range(S):
                    y, bq, h = Y[q], b[q], 0.0
                    for t in range(S):
                        y[t] = 0.0
                    for r in range(S):
                        z = 0.0
                        for s in range(S):
                            p, w, part = model.transition[q, r, s], W[r, s], 0.0
                            for t in range(S):
                                f = p[t] * w[t]
                                y[t] += f
                                part += f
                            behind[s] += bq * part
                            z += part
                        Z[q, r] = z
                        h += z
                    H[q] = h
                    norm += bq * h
                for q in range(S):
                    scale = b[q] / norm
                    H[q] *= scale
                    for r in range(S):
                        Y[q, r] *= scale
                        Z[q, r] *= scale
                labels[m - 1, n - 1] = likeliest(behind, model.bounds)
            elif m > 0:
                chain(b, model.down, above[n], Z, H)
            elif n > 0:
                chain(b, model.across, marginals[n - 1], Y, H)
            else:
                for q in range(S):
                    H[q] = b[q] * model.prior[q]
            if m == height - 1 or n == width - 1:
                labels[m, n] = likeliest(H, model.bounds)


@archsim.kernel
def plain_two_states(model, P, levels, Ys, Hs, Z, labels):
    """Do `plain_labels` for two states, with Z in variables and every sum written out."""
    height, width = levels.shape
    E, A, B = model.emission, P[0], P[1]
    for m in range(height):
        here, above, row, out = Hs[m & 1], Hs[1 - (m & 1)], levels[m], labels[max(m - 1, 0)]
        for n in range(width if m == 0 else 1):
            b = E[row[n]]
            if m > 0:
                chain(b, model.down, above[0], Z, here[0])
            elif n > 0:
                chain(b, model.across, here[n - 1], Ys[n], here[n])
            else:
                here[0, 0] = b[0] * model.prior[0]
                here[0, 1] = b[1] * model.prior[1]
        if m > 0:
            z00, z01, z10, z11 = Z[0, 0], Z[0, 1], Z[1, 0], Z[1, 1]
            for n in range(1, width):
                b, G, H = E[row[n]], above[n - 1], here[n]
                u, v = Ys[n, 0], Ys[n, 1]
                a00, a01, a10, a11 = u[0] / G[0], u[1] / G[1], v[0] / G[0], v[1] / G[1]
                w0, w1, w2, w3 = a00 * z00, a00 * z10, a01 * z01, a01 * z11
                w4, w5, w6, w7 = a10 * z00, a10 * z10, a11 * z01, a11 * z11
                f0, f1, f2, f3, f4, f5, f6, f7 = (
                    A[0] * w0,
                    A[1] * w1,
                    A[2] * w2,
                    A[3] * w3,
                    A[4] * w4,
                    A[5] * w5,
                    A[6] * w6,
                    A[7] * w7,
                )
                g0, g1, g2, g3, g4, g5, g6, g7 = (
                    B[0] * w0,
                    B[1] * w1,
                    B[2] * w2,
                    B[3] * w3,
                    B[4] * w4,
                    B[5] * w5,
                    B[6] * w6,
                    B[7] * w7,
                )
                z00, z01, z10, z11 = (
                    f0 + f1 + f2 + f3,
                    f4 + f5 + f6 + f7,
                    g0 + g1 + g2 + g3,
                    g4 + g5 + g6 + g7,
                )
                h0, h1 = b[0] * (z00 + z01), b[1] * (z10 + z11)
                norm = h0 + h1
                c, d = b[0] / norm, b[1] / norm
                out[n - 1] = 1 if c * (f2 + f3 + f6 + f7) + d * (g2 + g3 + g6 + g7) > 0.5 else 0
                u[0], u[1], v[0], v[1] = (
                    c * (f0 + f2 + f4 + f6),
                    c * (f1 + f3 + f5 + f7),
                    d * (g0 + g2 + g4 + g6),
                    d * (g1 + g3 + g5 + g7),
                )
                z00 *= c
                z01 *= c
                z10 *= d
                z11 *= d
                H[0], H[1] = h0 / norm, h1 / norm
        for n in range(0 if m == height - 1 else width - 1, width):
            labels[m, n] = 1 if here[n, 1] > here[n, 0] else 0


@archsim.kernel
def plain_four_states(model, levels, Ys, Hs, Z, W, behind, labels):
    """Do `plain_labels` for four states, with the innermost loop written out."""
    height, width = levels.shape
    for m in range(height):
        marginals, above = Hs[m & 1], Hs[1 - (m & 1)]
        for n in range(width):
            b, H, Y = model.emission[levels[m, n]], marginals[n], Ys[n]
            if m > 0 and n > 0:
                G = above[n - 1]
                for s in range(4):
                    behind[s] = 0.0
                    g = G[s]
                    z0, z1, z2, z3 = Z[0, s] / g, Z[1, s] / g, Z[2, s] / g, Z[3, s] / g
                    for r in range(4):
                        y, w = Y[r, s], W[r, s]
                        w[0], w[1], w[2], w[3] = y * z0, y * z1, y * z2, y * z3
                norm = 0.0
                for q in range(4):
                    bq, h, y0, y1, y2, y3, Pq = b[q], 0.0, 0.0, 0.0, 0.0, 0.0, model.transition[q]
                    for r in range(4):
                        z, Pr, Wr = 0.0, Pq[r], W[r]
                        for s in range(4):
                            p, w = Pr[s], Wr[s]
                            f0, f1, f2, f3 = p[0] * w[0], p[1] * w[1], p[2] * w[2], p[3] * w[3]
                            y0 += f0
                            y1 += f1
                            y2 += f2
                            y3 += f3
                            part = f0 + f1 + f2 + f3
                            behind[s] += bq * part
                            z += part
                        Z[q, r] = z
                        h += z
                    Yq = Y[q]
                    Yq[0], Yq[1], Yq[2], Yq[3] = y0, y1, y2, y3
                    H[q] = h
                    norm += bq * h
                for q in range(4):
                    scale = b[q] / norm
                    H[q] *= scale
                    for r in range(4):
                        Y[q, r] *= scale
                        Z[q, r] *= scale
                labels[m - 1, n - 1] = likeliest(behind, model.bounds)
            elif m > 0:
                chain(b, model.down, above[n], Z, H)
            elif n > 0:
                chain(b, model.across, marginals[n - 1], Y, H)
            else:
                for q in range(4):
                    H[q] = b[q] * model.prior[q]
            if m == height - 1 or n == width - 1:
                labels[m, n] = likeliest(H, model.bounds)


@pytest.fixture(scope="module")
def town():
    image, _ = urban.town_and_fields(np.random.default_rng(0))
    return mesh.quantise(image)


@pytest.mark.parametrize("S", [2, 3, 4, 5])
def test_labelling(town, S):
    levels = town[200:264, 200:264].copy()
    model = directly(mesh.segment, levels, mesh.Method(), S).model
    found, work = counted(mesh.label_image, levels, mesh.Method(), model)
    labels = np.empty_like(levels)
    room = [np.zeros(shape) for shape in [(64, S, S), (2, 64, S), (S, S), (S, S, S), S]]
    if S == 2:
        P = model.transition.reshape(2, 8)
        plain = archsim.count(plain_two_states, model, P, levels, *room[:3], labels)
    else:
        yardstick = plain_four_states if S == 4 else plain_labels
        plain = archsim.count(yardstick, model, levels, *room, labels)
    np.testing.assert_array_equal(found, labels)
    assert_fair(work["label"], plain)


@archsim.kernel
def plain_code(x, gaussians, histogram):
    total = 0
    for m in range(16):
        row = x[m]
        for n in range(16):
            total += row[n]
    floor, ceiling = total >> 8, (total + 255) >> 8
    bright, dark, first = floor + 60, ceiling - 60, ceiling - 64
    edges = extrema = 0
    for m in range(1, 15):
        up, row, down = x[m - 1], x[m], x[m + 1]
        for n in range(1, 15):
            falling, rising = down[n + 1] - up[n - 1], up[n + 1] - down[n - 1]
            across = falling + rising + 2 * (row[n + 1] - row[n - 1])
            along = falling - rising + 2 * (down[n] - up[n])
            if abs(across) + abs(along) > 160:
                edges += 1
            level = row[n]
            if level > bright or level < dark:
                higher = lower = 0
                for j in range(n - 1, n + 2):
                    higher += int(up[j] > level) + int(row[j] > level) + int(down[j] > level)
                    lower += int(up[j] < level) + int(row[j] < level) + int(down[j] < level)
                if higher == 8 or lower == 8:
                    extrema += 1
    if edges == 0 and extrema == 0:
        return 0
    for k in range(16):
        histogram[k] = 0
    for m in range(16):
        row = x[m]
        for n in range(16):
            k = (row[n] - first) >> 3
            histogram[0 if k < 0 else 15 if k > 15 else k] += 1
    least = math.inf
    for g in range(8):
        gaussian, distance = gaussians[g], 0.0
        for k in range(16):
            seen, expected = histogram[k] / 256, gaussian[k]
            if seen + expected > 0:
                distance += (seen - expected) ** 2 / (seen + expected)
        least = min(least, distance / 2)
    detail = 0.75 * min(edges / (196 * 0.2), 1.0) + 0.25 * min(extrema / (196 * 0.01), 1.0)
    return round(63 * detail * min(least / 0.06, 1.0))


def test_window_statistics(town):
    found, work = counted(urban.window_codes, town)
    plain = archsim.Work()
    for m, n in np.ndindex(found.shape):
        window = town[16 * m : 16 * m + 16, 16 * n : 16 * n + 16].copy()
        code, done = plain_code.measure(window, standard_gaussians(), np.empty(16, np.int32))
        assert code == found[m, n]
        plain += done
    assert_fair(work["statistics"], plain)
