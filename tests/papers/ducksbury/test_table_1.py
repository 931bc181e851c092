"""Table 1, and the section that reports it."""

import pytest

import archsim
from archsim.papers.ducksbury.table_1 import (
    BRODATZ_PAR,
    BRODATZ_SEQ,
    CHOSEN,
    STATISTICS,
    T800_ENTRIES,
    URBAN_PAR,
    URBAN_SEQ,
    judge_times,
    simulate_table_1,
    table_1_section,
)


@pytest.fixture(scope="module")
def table():
    return simulate_table_1()


def test_the_times_are_pinned(table):
    """These record what the model gives, and are no targets. A deliberate change updates them."""
    assert [claim.published for claim in table.claims] == [30, 30, 2, 180, 14]
    pinned = {
        STATISTICS: 36.1,
        URBAN_SEQ: 17.6,
        URBAN_PAR: 1.72,
        BRODATZ_SEQ: 156,
        BRODATZ_PAR: 13.4,
    }
    assert {claim.id: claim.simulated for claim in table.claims} == pytest.approx(pinned, rel=0.005)
    assert all(claim.in_sample for claim in table.claims)


def test_the_shipped_scenarios_are_the_chosen_reading(table):
    times = table.readings[CHOSEN]
    assert archsim.run("ducksbury-brodatz").seconds == times[BRODATZ_PAR]
    assert archsim.run("ducksbury-urban").metrics["mesh_seconds"] == times[URBAN_PAR]


def test_each_assumption_moves_the_times_that_it_should(table):
    chosen = table.readings[CHOSEN]
    assert len(table.readings) == 8
    factored = table.readings[CHOSEN._replace(form="factored")]
    assert all(factored[cell] < 0.6 * time for cell, time in chosen.items())
    on_chip = table.readings[CHOSEN._replace(memory="on-chip")]
    assert all(on_chip[cell] < 0.6 * chosen[cell] for cell in T800_ENTRIES)
    assert tuple(cell for cell in chosen if on_chip[cell] != chosen[cell]) == T800_ENTRIES
    strips = table.readings[CHOSEN._replace(urban_mapping="strips")]
    assert [cell for cell in chosen if strips[cell] != chosen[cell]] == [URBAN_PAR]


@pytest.mark.parametrize(("t800_ratio", "vax_ratio"), [(1, 2), (2, 1)])
def test_the_section_judges_the_t800s_apart_from_the_vax(table, t800_ratio, vax_ratio):
    made_up = {
        claim.id: claim.published * (t800_ratio if claim.id in T800_ENTRIES else vax_ratio)
        for claim in table.claims
    }
    text, files = table_1_section(judge_times(dict.fromkeys(table.readings, made_up)))
    on_t800s, on_vax = text.split("### On the VAX, which is only scaled")
    assert f"{2 if t800_ratio == 1 else 0} of these 2 times" in on_t800s
    assert f"{3 if vax_ratio == 1 else 0} of these 3 times" in on_vax
    assert ("**miss**" in on_t800s) == (t800_ratio != 1)
    assert ("**miss**" in on_vax) == (vax_ratio != 1)
    assert all(words in text for words in ("table in view", "Linpack", *files))
