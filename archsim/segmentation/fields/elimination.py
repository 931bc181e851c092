"""The one linear solver, which serves both regression and conditioning."""

from archsim.counting import Array, kernel

COLLINEAR = 1e-11  # a regressor is dropped if the earlier ones leave only this share of it


@kernel
def eliminate(moments: Array, first: int, last: int) -> None:
    """Regress variables `first` to `last - 1` in turn out of all the later ones, up to `last`.

    This is Gaussian elimination on a lower triangle, which is left holding the multipliers, with
    what remains of each variable's square on the diagonal.
    """
    for m in range(first, last + 1):
        square = moments[m, m]
        for n in range(first, m):
            for k in range(first, n):
                moments[m, n] -= moments[m, k] * moments[n, k]
        for n in range(first, m):
            multiplier = moments[m, n] / moments[n, n] if moments[n, n] > 0 else 0.0
            moments[m, m] -= multiplier * moments[m, n]
            moments[m, n] = multiplier
        if moments[m, m] <= COLLINEAR * square:
            moments[m, m] = 0.0
