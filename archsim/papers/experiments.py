"""The illustrated report of both papers' segmentation experiments."""

from archsim.analysis.claims import Claim
from archsim.papers.cohen_cooper.experiments.claims import (
    accuracy_claims,
    scratch_work,
    shared_work,
)
from archsim.papers.cohen_cooper.experiments.report import experiments_section
from archsim.papers.cohen_cooper.experiments.trials import reporting
from archsim.papers.ducksbury.figures import figures_section
from archsim.papers.studies import Progress, silent
from archsim.report.markdown import Page


def claims(progress: Progress = silent) -> list[Claim]:
    """Return each accuracy beside its target, and Cohen and Cooper's claims about work."""
    trial = reporting(progress)
    return [*accuracy_claims(trial), *scratch_work(trial).claims, *shared_work().claims]


def page(progress: Progress = silent) -> Page:
    """Return the report: Cohen and Cooper's experiments, and then Ducksbury's figures."""
    first = experiments_section(progress)
    second = figures_section(progress)
    return Page(f"{first.text}\n{second.text}", {**first.attachments, **second.attachments})
