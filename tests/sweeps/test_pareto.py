import pytest
from hypothesis import given
from hypothesis import strategies as st

from archsim import InputError, pareto_front

figure = st.integers(0, 4)


@given(st.lists(st.tuples(figure, figure, figure), max_size=25), st.sampled_from(["a", "ab"]))
def test_the_front_is_what_comparing_every_pair_leaves(points, least):
    rows = [dict(zip("abc", point, strict=True), k=k) for k, point in enumerate(points)]

    def beats(one, other):
        gains = [other[name] - one[name] for name in least] + [one["c"] - other["c"]]
        return min(gains) >= 0 < max(gains)

    front = pareto_front(rows, minimise=list(least), maximise="c")
    unbeaten = [row for row in rows if not any(beats(other, row) for other in rows)]
    assert sorted(front, key=lambda row: row["k"]) == unbeaten
    assert [row["a"] for row in front] == sorted(row["a"] for row in front)


def test_quantities_are_compared_by_size_and_gaps_are_left_out():
    rows = [{"clock": "1 GHz"}, {"clock": "20 MHz"}, {"clock": None}, {"clock": float("nan")}, {}]
    assert pareto_front(rows, minimise="clock") == [{"clock": "20 MHz"}]


def test_an_unknown_column_is_refused():
    with pytest.raises(InputError, match="did you mean cost"):
        pareto_front([{"cost": 1}], minimise="cots")
