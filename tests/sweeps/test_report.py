import csv
import io
import itertools
import json
import re
from xml.etree import ElementTree

import pytest

from archsim import InputError, Sweep
from archsim.sweeps import figures, finding, report
from archsim.sweeps.columns import tabulated
from archsim.sweeps.search import Objective

HOSTILE = "=<script>$\\bad$\x1b[31m"


def made(axes, measures, title="title"):
    """A sweep whose measures are a formula of its keys."""
    rows = []
    for values in itertools.product(*axes.values()):
        usual = {"status": "ok", "bottleneck": "node 0", "bottleneck_busy": 0.5, "processors": 1}
        rows.append(dict(zip(axes, values, strict=True)) | usual | measures(*values))
    return Sweep(title, {"workload.name": title}, [(key,) for key in axes], tabulated(rows))


@pytest.fixture
def grid():
    axes = {"machine.a": [1, 2, 4, 8], "machine.b": [1, 2, 3], "machine.c": [5, 6, 7]}
    return made(axes, lambda a, b, c: {"seconds": 8 * b / a, "cost": 10 * a + c})


def test_the_finding_names_the_fastest_and_the_keys_that_matter(grid):
    assert grid.finding == (
        "The fastest of 36 designs is machine.a=8, machine.b=1, machine.c=5, at 1 s. Its busiest "
        "part is node 0, busy 50% of the time. 2 other designs tie with it on seconds. The slowest,"
        " machine.a=1, machine.b=3, machine.c=7, takes 24× as long."
    )
    assert finding.influences(grid, "seconds") == (
        "With the other keys held, it changes by up to 8× with machine.a and by up to 3× with "
        "machine.b. It does not change with machine.c."
    )


def test_a_search_names_the_best_or_says_how_near_the_nearest_came(grid):
    assert grid.search("seconds<=2s", minimise="cost").finding.startswith(
        "The cheapest design that meets seconds ≤ 2s is machine.a=4, machine.b=1, machine.c=5."
    )
    assert grid.search("seconds<=250ms").finding.endswith(
        "with seconds 1 s (4× too high). Its busiest part is node 0, busy 50% of the time. "
        "No one part limits it: run this design alone to see its critical path."
    )
    saturated = made({"workload.w": [1]}, lambda w: {"seconds": w, "bottleneck_busy": 0.95})
    assert "It is limited by node 0, busy 95%" in saturated.search("seconds<=250ms").finding
    assert "cost 15 (25% too high). Its busiest part" in grid.search("cost<=12").finding


def test_a_fast_but_inaccurate_design_gets_a_caution():
    sweep = made({"workload.w": [1, 2]}, lambda w: {"seconds": w, "pixel_error": 0.2 / w})
    assert "gets 20% of the pixels wrong, and the most accurate 10%" in repr(sweep)
    assert "wrong" not in repr(sweep.search("pixel_error<50%"))


def test_a_design_with_a_failed_seed_is_not_chosen():
    def measures(a, seed):
        return {"status": "failed", "reason": "no"} if (a, seed) == (1, 1) else {"seconds": a}

    sweep = made({"machine.a": [1, 2], "seed": [0, 1]}, measures)
    assert sweep.best["machine.a"] == 2
    assert [(d["replicates"], d["reason"]) for d in sweep.designs] == [(1, "seed 1: no"), (2, None)]
    assert "The seed changes no figure" in repr(sweep)


def test_many_curves_are_cut_to_those_through_the_best():
    axes = {"machine.a": [1, 2], "machine.b": range(1, 31), "machine.c": [1, 2]}
    sweep = made(axes, lambda a, b, c: {"seconds": 60 * c / (a * b)})
    panel = figures.panel(sweep, ("machine.a",), Objective("seconds"))
    assert (panel.across, panel.held) == (("machine.b",), {"machine.c": 1})
    assert len(panel.curves()) <= figures.MAX_CURVES
    assert [row["seconds"] for row in panel.curves()[30,]] == [2, 1]


def test_the_figures_draw_the_numbers(grid):
    first = figures.curves(grid, "seconds").axes[0].lines[0]
    assert first.get_xydata().tolist() == [[1, 8], [2, 4], [4, 2], [8, 1]]
    lines = figures.front(grid, numbered=30).axes[0].lines
    (steps,) = (line for line in lines if line.get_drawstyle() == "steps-post")
    assert steps.get_xydata().tolist() == [[15, 8], [25, 4], [45, 2], [85, 1]]


def test_users_text_stays_text():
    def measures(name, n):
        failure = {"status": "failed", "reason": HOSTILE}
        return failure if n == 3 else {"seconds": n, "cost": 9 - n, HOSTILE: HOSTILE + str(n)}

    sweep = made({"workload.name": [HOSTILE, "_b"], "workload.n": [1, 2, 3]}, measures, HOSTILE)
    files = report.files(sweep)
    page = files["report.html"].decode()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert "\x1b" not in page + repr(sweep) + files["sweep.csv"].decode()
    cells = list(itertools.chain(*csv.reader(io.StringIO(files["sweep.csv"].decode("utf-8-sig")))))
    assert [cell for cell in cells if "script" in cell]
    assert not [cell for cell in cells if cell.startswith("=")]
    words = "".join(ElementTree.fromstring(files["pareto.svg"]).itertext())
    assert "=<script>$\\bad$" in words
    assert "_b" in words


@pytest.mark.parametrize(
    "measures",
    [
        lambda a: {"seconds": 0.0, "cost": 0},
        lambda a: {"seconds": 1.0, "gain": a - 2.0 if a else None},
        lambda a: {"status": "failed", "reason": ""},
    ],
)
def test_degenerate_measures_still_make_a_page(measures):
    sweep = made({"machine.a": [0, 1, 2]}, measures)
    if "gain" in sweep.rows[0]:
        sweep = sweep.search("gain>5")
    assert sweep.finding.split(".")[0].encode() in report.page(sweep).replace(b"&gt;", b">")


def test_a_saved_sweep_gives_the_same_files_again(tmp_path):
    sweep = made({"machine.a": [1, 2], "seed": [0, 1]}, lambda a, s: {"seconds": a + s / 3})
    sweep.search("seconds<2s").save(tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    (tmp_path / "report.html").unlink()
    Sweep.load(tmp_path).save(tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert "designs.csv" in before


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 2}, "newer archsim"), ({"rows": [{}]}, "damaged"), ({"axes": 3}, "axes")],
)
def test_a_damaged_or_newer_sweep_is_refused(grid, tmp_path, change, message):
    (tmp_path / "sweep.json").write_text(json.dumps(json.loads(grid.json()) | change))
    with pytest.raises(InputError, match=message):
        Sweep.load(tmp_path)
