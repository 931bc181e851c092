"""The labelling recurrence. Given the rectangle of pixels up to (m,n):

    F(q,r,s,t) ∝ b(q) · P(q|r,s,t) · Y[m-1,n](r,s) · Z[m,n-1](t,s) / H[m-1,n-1](s)
    Y[m,n](q,t) = Σ_rs F        Z[m,n](q,r) = Σ_st F        H[m,n](q) = Σ_rst F

where b(q) is p_q of the pixel's level. A step replaces its neighbours' Y and Z with its own, and
calls the diagonal neighbour's H "G". No table of a model holds a zero, so no divisor is zero.
"""

from typing import NamedTuple

import numpy as np

from archsim.counting import Array, kernel
from archsim.segmentation.mesh.model import Model


class Factors(NamedTuple):
    """What only the factored form uses."""

    P: Array  # the transitions, with r, s and t in one row for each q
    W: Array  # the factors of F that do not depend on q, in one such row
    sums: Array  # Σ_rt P·W, by q and s


class Scratch(NamedTuple):
    """The arrays that a step works in, so that it allocates nothing."""

    F: Array
    factors: Factors
    H: Array
    behind: Array  # the posterior of s, up to a factor

    @classmethod
    def empty(cls, model: Model) -> "Scratch":
        """Return room for labelling with this model."""
        S = model.states
        factors = Factors(model.transition.reshape(S, -1), np.empty(S**3), np.empty((S, S)))
        return cls(F=np.empty((S, S, S, S)), factors=factors, H=np.empty(S), behind=np.empty(S))


@kernel
def literal_step(b: Array, P: Array, Y: Array, Z: Array, G: Array, F: Array, H: Array) -> None:
    """Form the whole product inside four loops, then normalise it and sum."""
    S = b.shape[0]
    N = 0.0
    for q in range(S):
        for r in range(S):
            for s in range(S):
                for t in range(S):
                    F[q, r, s, t] = b[q] * P[q, r, s, t] * Y[r, s] * Z[t, s] / G[s]
                    N = N + F[q, r, s, t]
    for q in range(S):
        H[q] = 0.0
        for r in range(S):
            Y[q, r] = 0.0
            Z[q, r] = 0.0
    for q in range(S):
        for r in range(S):
            for s in range(S):
                for t in range(S):
                    F[q, r, s, t] = F[q, r, s, t] / N
                    Y[q, t] = Y[q, t] + F[q, r, s, t]
                    Z[q, r] = Z[q, r] + F[q, r, s, t]
                    H[q] = H[q] + F[q, r, s, t]


@kernel
def factored_step(b: Array, Y: Array, Z: Array, G: Array, factors: Factors, H: Array) -> None:
    """Form W = Y·Z/G once for all q, and apply b and the norm only to the marginals."""
    P, W, sums = factors
    S = b.shape[0]
    k = 0
    for r in range(S):
        Yr = Y[r]
        for s in range(S):
            ratio = Yr[s] / G[s]
            for t in range(S):
                W[k + t] = ratio * Z[t, s]
            k += S
    N = 0.0
    for q in range(S):
        Pq, Yq, Zq, by_s = P[q], Y[q], Z[q], sums[q]
        for t in range(S):
            Yq[t] = 0.0
            by_s[t] = 0.0
        h = 0.0
        k = 0
        for r in range(S):
            z = 0.0
            for s in range(S):
                part = 0.0
                for t in range(S):
                    f = Pq[k + t] * W[k + t]
                    Yq[t] += f
                    part += f
                k += S
                by_s[s] += part
                z += part
            Zq[r] = z
            h += z
        H[q] = h
        N += b[q] * h
    for q in range(S):
        scale = b[q] / N
        H[q] *= scale
        Yq, Zq = Y[q], Z[q]
        for r in range(S):
            Yq[r] *= scale
            Zq[r] *= scale


@kernel
def border_step(b: Array, P: Array, before: Array, pair: Array, H: Array) -> None:
    """Along the first row or column, the mesh is a chain: pair(q,k) ∝ b(q) · P(q|k) · before(k)."""
    S = b.shape[0]
    N = 0.0
    for q in range(S):
        H[q] = 0.0
        for k in range(S):
            pair[q, k] = b[q] * P[q, k] * before[k]
            H[q] = H[q] + pair[q, k]
        N = N + H[q]
    for q in range(S):
        H[q] = H[q] / N
        for k in range(S):
            pair[q, k] = pair[q, k] / N


@kernel
def look_behind(b: Array, P: Array, scratch: Scratch, literal: bool) -> None:
    """Sum F over q, r and t. The factored form has summed over r and t already."""
    F, factors, _, behind = scratch
    S = b.shape[0]
    for s in range(S):
        total = 0.0
        for q in range(S):
            if literal:
                for r in range(S):
                    for t in range(S):
                        total += F[q, r, s, t]
            else:
                total += b[q] * factors.sums[q, s]
        behind[s] = total


@kernel
def decide(posterior: Array, bounds: Array) -> int:
    """Return the label whose states are together the most probable."""
    best, most = 0, 0.0
    for label in range(len(bounds) - 1):
        total = 0.0
        for q in range(bounds[label], bounds[label + 1]):
            total += posterior[q]
        if total > most:
            best, most = label, total
    return best


@kernel
def scan(
    model: Model,
    levels: Array,
    labels: Array,
    above: tuple[Array, Array],
    left: tuple[Array, Array],
    scratch: Scratch,
    literal: bool,
    look_ahead: bool,
) -> None:
    """Label a block in raster order, turning its upper and left edges into its lower and right.

    `levels` and `labels` start with the row above the block and the column to its left, where the
    image has them, so an index of 0 inside the block is the image's own border.
    """
    Y, upper = above  # for each column, Y and H of the last pixel labelled
    Z, carried = left  # for each row, Z of the last pixel, and the H that the next one needs
    P, H, S = model.transition, scratch.H, len(model.prior)
    top, side = levels.shape[0] - len(Z), levels.shape[1] - len(Y)
    for i in range(len(Z)):
        m, G = top + i, carried[i]
        for j in range(len(Y)):
            n = side + j
            b = model.emission[levels[m, n]]
            if m > 0 and n > 0:
                if literal:
                    literal_step(b, P, Y[j], Z[i], G, scratch.F, H)
                else:
                    factored_step(b, Y[j], Z[i], G, scratch.factors, H)
                if look_ahead:
                    look_behind(b, P, scratch, literal)
                    labels[m - 1, n - 1] = decide(scratch.behind, model.bounds)
            elif m > 0:
                border_step(b, model.down, upper[j], Z[i], H)
            elif n > 0:
                border_step(b, model.across, G, Y[j], H)
            else:
                N = 0.0
                for q in range(S):
                    N += b[q] * model.prior[q]
                for q in range(S):
                    H[q] = b[q] * model.prior[q] / N
            labels[m, n] = decide(H, model.bounds)
            for q in range(S):
                G[q] = upper[j, q] if m > 0 else H[q]
                upper[j, q] = H[q]
