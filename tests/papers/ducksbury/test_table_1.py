"""Table 1, and the section that reports it."""

import pytest

import archsim
from archsim.papers.ducksbury.table_1 import (
    BRODATZ_PAR,
    CHOSEN,
    STATISTICS,
    URBAN_PAR,
    simulate_table_1,
    table_1_section,
)


@pytest.fixture(scope="module")
def table():
    return simulate_table_1()


def test_four_cells_are_near_and_the_statistics_are_shown_as_a_miss(table):
    assert [claim.published for claim in table.claims] == [30, 30, 2, 180, 14]
    miss, *near = table.claims
    assert all(abs(claim.error) < 0.35 and claim.holds for claim in near)
    assert miss.id == STATISTICS
    assert not miss.holds
    assert 1 / 2.5 < miss.simulated / miss.published < 2.5


def test_the_shipped_scenarios_are_the_chosen_reading(table):
    times = table.readings[CHOSEN]
    assert archsim.run("ducksbury-brodatz").seconds == times[BRODATZ_PAR]
    assert archsim.run("ducksbury-urban").metrics["mesh_seconds"] == times[URBAN_PAR]


def test_each_assumption_moves_the_times_that_it_should(table):
    chosen = table.readings[CHOSEN]
    assert len(table.readings) == 8
    for other in CHOSEN._replace(form="factored"), CHOSEN._replace(memory="on-chip"):
        assert all(table.readings[other][cell] < 0.6 * time for cell, time in chosen.items())
    strips = table.readings[CHOSEN._replace(urban_mapping="strips")]
    assert [cell for cell in chosen if strips[cell] != chosen[cell]] == [URBAN_PAR]


def test_the_section_says_what_the_agreement_rests_on(table):
    text, files = table_1_section(table)
    assert "4 of the 5 times" in text
    assert all(words in text for words in ("table in view", "Linpack", "**miss**: outside", *files))
    assert table.readings[CHOSEN._replace(form="factored")][STATISTICS] < 30 * 0.65  # "had missed"
    assert table_1_section(table) == (text, files)
