"""A processor with no price or no power has an unknown one, which is not the same as none."""

import json

import pytest

import archsim

BARE = {"clock": "1 GHz", "costs": {"other": 1}}
DESIGNS = [
    {"name": "t800", "machine": "t800"},
    {"name": "mine", "machine": {"model": "vaxstation-3200", "processor": "instant"}},
    {"name": "pair", "machine": {"model": "t800", "nodes": 2}},
]


def busy(system):
    async def actor(node):
        await node.spend(2000 // system.machine.size)

    system.start(0, actor)
    if system.machine.cells:
        system.bank("cells", 2)
    system.run()


def bare(**parts):
    return {"processor": BARE | {"parts": parts}, "nodes": 2, "link": {"part": {"price": 3}}}


@pytest.mark.parametrize(
    ("machine", "cost", "watts"),
    [
        (bare(), None, None),
        (bare(chip={"price": 0, "power": "0 W"}), 3, 0),
        (bare(chip={"price": 10}), 23, None),
        (bare(adder={"power": "2 W"}), None, 4),
        (bare(memory={"price": 1, "power": "1 W"}), None, None),
        ({"model": "t800", "nodes": 2}, 2 * (500 + 8 * 100), 2 * (1 + 8 * 0.25)),
        ({"model": "t800", "nodes": 2, "processors": {"1": "instant"}}, None, None),
        ({"model": "t800", "host": {"processor": "instant"}}, None, None),
        ({"model": "t800", "processor": "instant", "processors": {"0": "t800-20"}}, 1300, 3),
        ({"model": "ideal"}, 16 * 1300, 16 * 3),
        ({"model": "vaxstation-3200"}, 15_000 + 16 * 100, 1.5 + 16 * 0.25),
        (
            {"model": "pyramid", "subtractor": "pyramid-cell"},
            500 + 3 * 190 + 3 * 200,
            1 + 3 * 6.25 + 3 * 2,
        ),
        ({"model": "pyramid", "cell": "instant"}, None, None),
    ],
)
def test_a_total_is_known_only_if_every_processor_has_the_figure(machine, cost, watts):
    result = archsim.run(busy, archsim.machine(**machine))
    assert (result.cost, result.watts) == (cost, watts)
    assert result.joules == (None if watts is None else watts * result.seconds)


def test_a_report_and_a_comparison_say_that_the_cost_is_unknown(tmp_path):
    result = archsim.run(busy, archsim.machine(**bare(chip={"power": "1 W"})))
    result.save(tmp_path)
    assert "The cost is unknown" in (tmp_path / "report.html").read_text("utf-8")
    comparison = archsim.compare(archsim.run(busy, "t800"), archsim.load(tmp_path))
    assert [run["cost"] for run in comparison.runs] == [1300, None]


@pytest.mark.parametrize(
    ("question", "qualifying", "nearest"),
    [
        ({"minimise": "cost"}, ["t800", "pair"], None),
        ({"maximise": "watts"}, ["pair", "t800"], None),
        ({"require": "joules<1"}, ["pair", "t800"], None),
        ({"require": "cost<1"}, [], "t800"),
        ({"pareto": "cost,seconds"}, ["pair", "t800", "mine"], None),
    ],
)
def test_a_design_with_an_unknown_figure_is_left_out_by_name(question, qualifying, nearest):
    sweep = archsim.sweep(busy, designs=DESIGNS, **question)
    assert [design["design"] for design in sweep.qualifying] == qualifying
    assert (sweep.nearest and sweep.nearest["design"]) == nearest
    assert "unknown: mine." in sweep.finding
    assert "mine" not in [design["design"] for design in sweep.front(["cost", "seconds"])]


def test_a_search_that_no_design_can_enter_says_so_and_keeps_its_points(tmp_path):
    vary = {"machine.nodes": [1, 2], "seed": [0, 1]}
    question = {"minimise": "cost", "require": "watts<1", "pareto": "cost,seconds"}
    overrides = {"machine.processor": "instant"}
    archsim.sweep(busy, vary, machine="t800", overrides=overrides, out=tmp_path, **question)
    document = json.loads((tmp_path / "sweep.json").read_text())
    assert (document["best"], document["nearest"], len(document["rows"])) == (None, None, 4)
    assert "No design has a figure for cost" in document["finding"]
    assert archsim.Sweep.load(tmp_path).search("seconds<1").best["machine.nodes"] == 2
