"""Cohen and Cooper's section of the experiments report, and its tables."""

import json
import math
from pathlib import Path

from archsim.analysis.claims import Claim, Verdict
from archsim.papers.cohen_cooper.experiments.claims import (
    Accuracy,
    SharedWork,
    accuracies,
    accuracy_claims,
    scratch_work,
    shared_work,
)
from archsim.papers.cohen_cooper.experiments.pictures import GIBBS_SWEEPS, draw_pictures
from archsim.papers.cohen_cooper.experiments.remarks import Experiment, run_experiments
from archsim.papers.cohen_cooper.experiments.trials import SEEDS, Trial, dotted_key, reporting
from archsim.papers.studies import Progress, silent
from archsim.report.markdown import Page, render
from archsim.report.tables import Table

TEMPLATE = Path(__file__).with_name("report.md.jinja")


def experiments_section(progress: Progress = silent) -> Page:
    """Run every experiment, and return the section with its pictures."""
    trial = reporting(progress)
    experiments = run_experiments(trial)
    scratch = scratch_work(trial)
    shared = shared_work()
    text = render(
        TEMPLATE,
        seeds=SEEDS,
        gibbs_sweeps=GIBBS_SWEEPS,
        accuracy_claims=accuracy_claims(trial),
        accuracy_table=_accuracy_table(accuracies()),
        experiments=experiments,
        panel_tables={name: _panel_table(each) for name, each in experiments.items()},
        remark_tables={name: _remark_table(each) for name, each in experiments.items()},
        scratch=scratch,
        scratch_claim_table=_claim_table(scratch.claims, symbol="×"),
        shared=shared,
        shared_work_table=_shared_work_table(shared),
        shared_claim_table=_claim_table(shared.claims, symbol="%"),
    )
    progress("drawing the pictures")
    return Page(text, draw_pictures(experiments))


def _accuracy_table(measured: list[Accuracy]) -> Table:
    rows = [
        [
            accuracy.title,
            f"{accuracy.error.simulated:.1f}%",
            f"{accuracy.error.published:g}%",
            f"{accuracy.distance.simulated:.1f} px",
            f"{accuracy.distance.published:g} px",
            Verdict(accuracy.error.holds and accuracy.distance.holds).markdown(),
            _scenario_cell(accuracy.trial),
        ]
        for accuracy in measured
    ]
    return Table(["", "Error", "Target", "Distance", "Target", "Verdict", "Scenario"], rows)


def _panel_table(experiment: Experiment) -> Table:
    rows = [
        [
            panel.name,
            len(panel.trial.segmentations),
            f"{panel.trial.error():.1f}%",
            _distance_cell(panel.trial),
            _scenario_cell(panel.trial),
        ]
        for panel in experiment.panels
    ]
    return Table(["", "Images", "Error", "Distance", "Scenario"], rows)


def _remark_table(experiment: Experiment) -> Table:
    rows = [[each.said, each.measured, each.verdict.markdown()] for each in experiment.remarks]
    return Table(["The paper's remark", "Measured", "Verdict"], rows)


def _claim_table(claims: list[Claim], symbol: str) -> Table:
    rows = [
        [claim.title, f"{claim.simulated:.1f}{symbol}", claim.verdict.markdown()]
        for claim in claims
    ]
    return Table(["The paper's claim", "Measured", "Verdict"], rows)


def _shared_work_table(shared: SharedWork) -> Table:
    header = ["Classes", "Ring"]
    header += [f"Shared, down to {side}x{side}" for side in shared.with_sharing]
    rows = []
    for classes, ring in shared.with_ring.items():
        row = [str(classes), f"{ring.mul:,} / {ring.add:,}"]
        for by_classes in shared.with_sharing.values():
            work = by_classes[classes]
            row.append(f"{work.mul:,} ({work.mul / ring.mul:.0%}) / {work.add:,}")
        rows.append(row)
    return Table(header, rows)


def _distance_cell(trial: Trial) -> str:
    return f"{trial.distance:.1f} px" if math.isfinite(trial.distance) else f"{trial.blank} blank"


def _scenario_cell(trial: Trial) -> str:
    """Name a trial's scenario and its changes, with each value as `--set` would take it."""
    words = [trial.scenario]
    for key, value in trial.changes.items():
        name = dotted_key(key).removeprefix("workload.")
        typed = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        words.append(f"{name}={typed}")
    return " ".join(f"`{word}`" for word in words)
