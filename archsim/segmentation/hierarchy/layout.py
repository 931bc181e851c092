"""Where a window's terms and a class's coefficients are kept.

`terms[k, node, 0]` is the within term of a block under class k, and `terms[k, node, 1 + d]` its
between term with the block one step away in `STEPS[d]`, or zero if there is none. Nodes number the
blocks of each size row by row, largest first.

`coefficients[k]` is a row of pairs, a number and its double: first the gain 1, then the entry of
the class's matrix at lag (0, 0), then its entry at each other lag.
"""

import numpy as np

from archsim.counting import Array
from archsim.segmentation.hierarchy.options import Options

STEPS = np.array([(1, 0), (0, 1), (1, 1), (1, -1)])
KINDS = 1 + len(STEPS)

ONE, TWO, DIAGONAL, FIRST_LAG = 0, 1, 2, 4


def first_node(across: int) -> int:
    """Return the node of the first block, at the level with this many blocks across."""
    return (across * across - 1) // 3


def blank_terms(classes: int, options: Options) -> Array:
    """Return zeros, with room for a window's terms."""
    return np.zeros((classes, first_node(2 * options.window // options.leaf), KINDS))


def level_terms(terms: Array, across: int) -> Array:
    """Return a view of one level's terms, as [class, block row, block column, kind]."""
    level = terms[:, first_node(across) : first_node(2 * across)]
    return level.reshape(len(terms), across, across, KINDS)
