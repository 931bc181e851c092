"""How a claim is judged and worded."""

import pytest

from archsim.analysis.claims import Claim, Verdict


@pytest.mark.parametrize(
    ("verdict", "holds", "wording"),
    [
        (Verdict.within(98, 100, 0.03), True, "within 3% (-2.0%)"),
        (Verdict.within(104, 100, 0.03), False, "miss: outside 3% (+4.0%)"),
        (Verdict.accounted_for(0, explained=0), True, "exact"),
        (Verdict.accounted_for(950, explained=950), True, "differs by +950, itemised"),
        (Verdict.accounted_for(950, explained=900), False, "miss: +50 not accounted for"),
        (Verdict.accounted_for(9, 7, inferred=2), True, "differs by +9: +7 explained, +2 inferred"),
        (Verdict.accounted_for(-4, 0, unexplained=-4), True, "differs by -4: -4 unexplained"),
        (Verdict.accounted_for(-5, 0, unexplained=-4), False, "miss: -1 not accounted for"),
        (Verdict.at_most(3, 3), True, "meets the target"),
        (Verdict.at_most(3.1, 3), False, "miss: above the target"),
        (Verdict.reaches(12, 10, 15), True, "reaches 10 to 15"),
        (Verdict.reaches(12, 15, 20), False, "miss: below 15 to 20"),
        (Verdict.is_bulk(12, least=50), False, "miss: not the bulk"),
        (Verdict(True), True, "holds"),
        (Verdict(False), False, "miss"),
    ],
)
def test_a_verdict_says_whether_it_holds_and_why(verdict, holds, wording):
    assert verdict.holds == holds
    assert str(verdict) == wording
    assert verdict.markdown() == wording.replace("miss", "**miss**")


def test_a_claims_document_has_the_released_keys():
    figures = {"id": "link", "title": "A link", "published": 100, "simulated": 90, "unit": "kB/s"}
    verdict = Verdict(False, "slow")
    claim = Claim(**figures, verdict=verdict, basis="datasheet", in_sample=False, use="not used")
    words = {"basis": "datasheet; not used", "verdict": "miss: slow", "note": ""}
    evidence = {"in_sample": False, "inferred": 0, "unexplained": 0}
    assert claim.document() == figures | words | evidence
