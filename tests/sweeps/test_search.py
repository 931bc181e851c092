import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archsim import InputError
from archsim.sweeps.search import Question, Requirement, rank

DESIGNS = [
    {"design": "slow", "cost": 1, "frames_per_second": 5, "seconds": 0.2, "mapping": "serial"},
    {"design": "just", "cost": 4, "frames_per_second": 25, "seconds": 0.04, "mapping": "farm"},
    {"design": "ample", "cost": 4, "frames_per_second": 30, "seconds": 0.05, "mapping": "farm"},
    {"design": "dear", "cost": 90, "frames_per_second": 100, "seconds": 0.01, "mapping": "farm"},
    {"design": "mute", "cost": 0, "frames_per_second": None, "seconds": 9, "mapping": None},
]


def ranked(*require, **objective):
    return rank(DESIGNS, Question(minimise="cost").updated(require=require, **objective))


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("frames_per_second>=25", (">=", 25)),
        (" frames_per_second ≥ 25 fps", (">=", 25)),
        ("seconds<40ms", ("<", 0.04)),
        ("phases.read-out.seconds <= 1.5 µs", ("<=", 1.5e-6)),
        ("seconds.sd<1e-3", ("<", 0.001)),
        ("pixel_error<5%", ("<", 0.05)),
        ("link_bytes<2 KiB", ("<", 2048)),
        ("joules<3 µJ", ("<", 3e-6)),
        ("watts<1.5kW", ("<", 1500)),
        ("cost<10_000", ("<", 10_000)),
        ("margin>-2", (">", -2)),
        ("machine.processor.clock<=20 MHz", ("<=", 20e6)),
        ("mapping=farm", ("==", "farm")),
        ("machine!='t800'", ("!=", "t800")),
    ],
)
def test_a_requirement_is_read(text, parsed):
    requirement = Requirement.parse(text)
    assert (requirement.comparison, requirement.bound) == parsed


@pytest.mark.parametrize(
    "text",
    [
        *("seconds", "<3", "seconds<", "1<seconds<3", "seconds=>3", "seconds<3 MHz", "cost<4ms"),
        *("cost<nan", "cost<1,000", "cost<1+1", "cost<1 and seconds<1", "seconds==soon"),
        "cost<open('evaluated','w').close()",
    ],
)
def test_anything_else_is_refused_and_not_evaluated(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="requirement"):
        Requirement.parse(text)
    assert not list(tmp_path.iterdir())


@given(st.sampled_from(["seconds", "cost", "machine.x"]), st.text("<>=!1._e-% ms", max_size=9))
def test_no_text_gives_another_kind_of_error(column, rest):
    with contextlib.suppress(InputError):
        assert Requirement.parse(column + rest).gap({column: 1.0}) >= 0


@pytest.mark.parametrize(
    ("require", "meeting"),
    [
        (["frames_per_second>=25"], ["ample", "just", "dear"]),
        (["frames_per_second>25"], ["ample", "dear"]),
        (["frames_per_second>=25", "seconds<=40ms"], ["just", "dear"]),
        (["mapping==serial"], ["slow"]),
    ],
)
def test_those_that_meet_the_requirements_come_best_first(require, meeting):
    found = ranked(*require)
    assert [design["design"] for design in found.qualifying] == meeting
    assert found.nearest is None


def test_a_design_without_the_figure_is_not_the_best():
    assert ranked(minimise="frames_per_second").qualifying[0]["design"] == "slow"
    assert ranked(maximise="frames_per_second").qualifying[0]["design"] == "dear"


@pytest.mark.parametrize(
    ("require", "nearest"),
    [
        (["frames_per_second>=200"], "dear"),
        (["frames_per_second>=90", "cost<=5"], "ample"),  # 3 times too slow, and not 18 too dear
        (["cost<0"], "mute"),
    ],
)
def test_the_nearest_misses_by_the_least_factor(require, nearest):
    found = ranked(*require)
    assert (found.qualifying, found.nearest["design"]) == ([], nearest)


@pytest.mark.parametrize(
    ("require", "message"),
    [("frames_per_sec>1", "did you mean frames_per_second"), ("mapping>1", "holds text")],
)
def test_a_column_that_cannot_be_compared_is_refused(require, message):
    with pytest.raises(InputError, match=message):
        ranked(require)
