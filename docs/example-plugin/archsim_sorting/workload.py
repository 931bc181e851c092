"""Sort each row of a text file, on a farm."""

from typing import Annotated

import numpy as np

import archsim


def read_rows(given, directory, seed):
    """Read each key as the name of a text file, with a row of numbers on each line."""
    values = {key: np.loadtxt(directory / name, ndmin=2) for key, name in given.items()}
    return archsim.Inputs(values)


Rows = Annotated[archsim.Array, archsim.Reader(read_rows)]


@archsim.kernel
def insertion_sort(row):
    for i in range(1, len(row)):
        value = row[i]
        j = i
        while j > 0 and row[j - 1] > value:
            row[j] = row[j - 1]
            j -= 1
        row[j] = value


async def sort_row(node, row):
    await node.run(insertion_sort, row)
    return row


def sort(system, rows: Rows):
    """Sort each row of numbers on whichever node is free."""
    farm = archsim.Farm(system, len(rows), sort_row)
    jobs = [(row,) for row in rows]
    root = system.start(system.machine.root, farm.map, jobs, priority="high")
    system.run()
    return {"sorted_rows": root.result}
