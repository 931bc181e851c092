"""Judge the sorted rows, and add a section about them to the report."""

import numpy as np

import archsim


def score(rows, inputs, notes):
    misplaced = np.count_nonzero(rows != np.sort(inputs.values["rows"]))
    return archsim.Score({"misplaced": misplaced})


SCORER = archsim.Scorer(score)


def section(result):
    rows = result.arrays["sorted_rows"]
    comparisons = result.operations["compare"] / len(rows)
    table = archsim.Table(["Rows", "Comparisons a row"], [[len(rows), f"{comparisons:.1f}"]])
    return archsim.Section("Sorting", "Insertion sort compares less on ordered rows.", table)
