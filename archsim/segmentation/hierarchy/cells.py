"""What one processor of the ring computes (Cohen and Cooper, section 3.2.2).

Both cells take the processor's inputs, its fixed circuit and one class's coefficients, and return
one term. Neither adds to a zero or multiplies by a one that the hardware would not.
"""

from typing import NamedTuple

from archsim.counting import Array, kernel


class Products(NamedTuple):
    """The circuit of a leaf: which of its inputs it multiplies, in runs that share a lag."""

    pairs: Array  # [products, 2]
    runs: Array  # run k is pairs[runs[k] : runs[k + 1]]


@kernel
def leaf_term(pixels: Array, circuit: Products, weights: Array) -> float:
    """Eq. 9: each lag's sum of products, times its weight. A run with no weight is the squares."""
    pairs, runs = circuit
    term = 0.0
    for lag in range(len(runs) - 1):
        first = runs[lag]
        products = pixels[pairs[first, 0]] * pixels[pairs[first, 1]]
        for pair in range(first + 1, runs[lag + 1]):
            products += pixels[pairs[pair, 0]] * pixels[pairs[pair, 1]]
        if lag < len(weights):
            products *= weights[lag]
        term = term + products if lag else products
    return term


@kernel
def ring_term(terms: Array, gained: int, gain: Array) -> float:
    """Eq. 10: the sum of the first `gained` terms times the gain, plus the other terms."""
    total: float = terms[0]
    for k in range(1, len(terms)):
        total += terms[k]
        if k + 1 == gained:
            total *= gain[0]
    return total
