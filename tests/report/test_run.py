"""The report of a run."""

import csv
import io
import os
import shutil
import subprocess
from collections import Counter
from html.parser import HTMLParser
from itertools import combinations
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from bottlenecks import bsp, giving, relay, run_case
from markupsafe import Markup
from PIL import Image
from rigs import plain

import archsim
from archsim import plugins
from archsim.analysis.usage import Usage
from archsim.counting import KINDS
from archsim.report import charts, figures, network
from archsim.report.comparison import files as comparison_files
from archsim.report.pictures import pictures
from archsim.report.run import files as report_files
from archsim.report.sections import additions
from archsim.scenario.answers import Score, Scorer

HOSTILE = "=<script>alert(1)</script>&\"'$x_{$\x1b[31m"


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags = []
        self.text = ""
        self.feed(content if isinstance(content, str) else content.decode())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def csv_rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


@pytest.fixture(scope="module")
def pyramid():
    return archsim.run("pyramid")


def test_a_report_is_whole_and_self_contained(pyramid):
    files = report_files(pyramid)
    page = Page(files["report.html"])
    for words in (
        *(str(pyramid.finding), "Errors, ", "The critical path", "the ring", "costliest source"),
        *("cut-through", "through the switch", "off-chip", "archsim run scenario.toml"),
        *(figure["note"] for figure in pyramid.machine["figures"]),
    ):
        assert words in page.text
    assert page.text.index(pyramid.finding.cause) < page.text.index("The answer")
    addresses = [attrs[key] for _, attrs in page.tags for key in ("src", "href") if key in attrs]
    assert len(addresses) == 7
    assert all(address.startswith("data:image/") for address in addresses)
    assert files == report_files(pyramid)


def test_the_pyramid_by_level_matches_a_hand_count(pyramid):
    usage = Usage(pyramid)
    assert [level.cells for level in usage.levels][-3:] == [16 + 42, 4 + 6, 1]
    in_ring = sum(pyramid.phases[phase]["operations"]["mul"] for phase in ("within", "between"))
    assert sum(level.operations["mul"] for level in usage.levels) == in_ring
    (ring,) = additions(pyramid, with_figures=False).sections
    shares = {name: share.fraction for name, _, share in ring.table.rows}
    assert sum(shares.values()) == pytest.approx(1)
    loaded = 4 * (64 * 64 + 49 * 4)  # windows, of bytes and words of parameters, at 40 MB/s
    starting = 4 * 23 / 20e6  # the controller's cycles to start each message
    assert shares["loading"] * pyramid.seconds == pytest.approx(starting + loaded / 40e6)
    assert 0 < shares["the ring"] < shares["loading"] / 5


def test_every_number_in_a_csv_file_is_non_zero_somewhere_and_the_totals_agree(pyramid):
    files = report_files(pyramid)
    for name in "nodes.csv", "links.csv", "critical-path.csv":
        rows = csv_rows(files[name])
        for key in rows[0]:
            assert any(row[key] not in ("", "0", "0.0") for row in rows), (name, key)
    nodes = csv_rows(files["nodes.csv"])
    sent, received = (sum(int(n[key]) for n in nodes) for key in ("bytes_sent", "bytes_received"))
    assert sent == received
    assert (
        sum(int(row["mul"]) for row in csv_rows(files["phases.csv"])) == pyramid.operations["mul"]
    )
    assert sum(int(r["ticks"]) for r in csv_rows(files["critical-path.csv"])) == 4 * pyramid.ticks
    (summary,) = csv_rows(files["summary.csv"])
    assert float(summary["seconds"]) == pyramid.seconds
    assert all(
        float(summary[key]) for key in ("cycles", "messages", "link_bytes", "cost", "joules")
    )


def test_declared_operations_of_every_kind_are_reported():
    def declaring(system):
        system.start(0, actor, dict.fromkeys(kinds, 7))
        system.run()

    async def actor(node, operations):
        await node.declare(**operations)

    kinds = [kind for kind in run_case("nothing").operations if kind in KINDS]
    page = Page(report_files(archsim.run(declaring, "t800"))["report.html"])
    assert "declared by the workload" in page.text
    assert all(f"7 {kind}" in page.text for kind in kinds)


def test_the_timeline_matches_a_hand_count():
    machine = archsim.machine(processor={"clock": "1 GHz", "costs": {"other": 1}}, nodes=2)
    result = archsim.run(bsp, machine, loads=[100, 300], serial=200)
    first, second = result.details["timeline"]["rows"]
    assert first["computing"] == [100] * 300 + [0] * 200
    assert (second["waiting"], second["computing"]) == (
        [100] * 200 + [0] * 300,
        [0] * 200 + [100] * 300,
    )
    steps = [(s["place"], s["rows"], s["start"], s["end"]) for s in result.details["critical_path"]]
    assert steps == [("node 0", [0], 0, 200), ("node 1", [1], 200, 500)]


def test_a_long_path_is_stored_in_slices_that_keep_every_kinds_time():
    result = archsim.run(relay, plain(), cycles=50, messages=2500)
    steps = result.details["critical_path"]
    assert len(steps) <= 2000
    assert sum((Counter(step["kinds"]) for step in steps), Counter()) == {
        "computing": 50 * 2501,
        "transfer": 40 * 2500,
    }
    strip = charts.timeline(Usage(result)).axes[0].images[1].get_array()
    orange = (strip == (0xE6, 0x9F, 0x00)).all(axis=2).sum(axis=0)
    assert orange.mean() / charts.ROW_PIXELS == pytest.approx(40 / 90, abs=0.03)


def test_a_users_text_stays_text():
    async def actor(node, out):
        with node.phase(HOSTILE):
            await node.spend(5)
            await out.send(1)

    async def other(node, inbox):
        await inbox.receive()

    def workload(system):
        channel = system.channel(0, 1, name=HOSTILE)
        system.start(0, actor, channel)
        system.start(1, other, channel)
        system.run()
        return {HOSTILE: HOSTILE, f"{HOSTILE}!": np.eye(9)}

    machine = {"model": "t800-grid", "graph": [[HOSTILE, "b"]], "description": HOSTILE}
    result = archsim.run(workload, machine, overrides={"title": HOSTILE})
    comparison = archsim.compare(result, result)
    for shown, files in (result, report_files(result)), (comparison, comparison_files(comparison)):
        page = Page(files["report.html"])
        assert "script" not in dict(page.tags)
        assert "<script>alert(1)</script>" in page.text
        assert "\x1b" not in page.text + str(shown)
        for name, content in files.items():
            if name.endswith(".svg"):
                assert not ElementTree.fromstring(content).findall(".//{*}script")
            if name.endswith(".csv"):
                cells = csv.reader(io.StringIO(content.decode("utf-8-sig")))
                assert not any(cell.startswith("=") for row in cells for cell in row)


@pytest.fixture
def plug_in(monkeypatch):
    """Return a function that registers an object as an entry point would."""
    installed = plugins.registered
    added = {}

    def register(hook, name, value):
        entry = SimpleNamespace(value="theirs:thing", load=lambda: value)
        added.setdefault(hook, {}).setdefault(name, []).append(entry)

    monkeypatch.setattr(plugins, "registered", lambda hook: installed(hook) | added.get(hook, {}))
    return register


def test_a_scorers_entries_are_among_the_headlines_and_in_the_summary_file(plug_in):
    entries = {"residual": 0.125, "Time": "short", HOSTILE: HOSTILE}
    plug_in(plugins.Hook.SCORERS, "field", Scorer(lambda array, inputs, notes: Score(entries)))
    result = archsim.run(giving(field=[1.0, 2.0]), plain())
    files = report_files(result)
    page = files["report.html"].decode()
    assert "<dt>residual</dt><dd>0.125</dd>" in page
    assert "<dt>Time</dt><dd>10 ns</dd>" in page
    assert "<dt>answer.Time</dt><dd>short</dd>" in page
    assert "<script" not in page
    assert "0.125" in str(result)
    (summary,) = csv_rows(files["summary.csv"])
    assert summary["answer.residual"] == "0.125"


def test_a_section_is_shown_and_its_text_stays_text(plug_in):
    def draw():
        drawing = figures.figure(2, 2)
        drawing.subplots().set_title(HOSTILE)
        return drawing

    words = Markup(HOSTILE)  # which a template would trust
    table = archsim.Table([words, "Other"], [[words, {"fraction": "a", "code": "b"}]])
    plug_in(plugins.Hook.SECTIONS, "all", lambda _: archsim.Section(words, words, table, draw))
    plug_in(plugins.Hook.SECTIONS, "all", lambda _: None)
    result = run_case("nothing")
    page = Page(report_files(result)["report.html"])
    assert "script" not in dict(page.tags)
    assert page.text.count("<script>alert(1)</script>") == 5  # the title is also a caption
    assert "{'fraction': 'a', 'code': 'b'}" in page.text
    assert "<script>alert(1)</script>" in str(result)
    assert "\x1b" not in page.text + str(result)


@pytest.mark.parametrize(
    ("make", "cause", "in_summary"),
    [
        (lambda result: result.metrics["absent"], "KeyError: 'absent'", True),
        (lambda _: "words", "it returned a str, and not a Section or None", True),
        (lambda _: archsim.Section("", "", archsim.Table("ab", [[1]])), "a row has 1", True),
        (lambda _: archsim.Section("", figure=lambda: 1 / 0), "ZeroDivisionError", False),
    ],
)
def test_a_section_that_fails_is_named_and_loses_nothing_else(
    make, cause, in_summary, plug_in, tmp_path
):
    plug_in(plugins.Hook.SECTIONS, "all", make)
    plug_in(plugins.Hook.SECTIONS, "all", lambda _: archsim.Section("A sound section"))
    result = run_case("nothing")
    result.save(tmp_path)
    assert archsim.load(tmp_path).document == result.document
    text = Page((tmp_path / "report.html").read_bytes()).text
    assert "The report section theirs:thing failed" in text
    assert cause in text
    assert "A sound section" in text
    assert (cause in str(result)) == in_summary


@pytest.mark.parametrize(
    "keys",
    [
        *({"topology": name, "nodes": 12} for name in ("mesh", "torus", "ring", "pipeline")),
        *({"topology": "hypercube", "nodes": nodes} for nodes in (1, 8, 32)),
        {"topology": "tree", "nodes": 11, "branching": 3},
        {"topology": "crossbar", "nodes": 5},
        {"graph": [[0, 1], [1, 2], [2, 0], [2, "far"]]},
    ],
    ids=str,
)
def test_no_two_nodes_of_a_topology_are_drawn_on_each_other(keys):
    result = archsim.run(bsp, plain(host={}, **keys), loads=[50, 9])
    unused, used, nodes, *_ = network.topology(Usage(result)).axes[0].collections
    assert len(nodes.get_offsets()) == result.processors
    assert len(unused.get_segments()) == 2 * len(result.details["edges"])
    assert len(used.get_segments()) == len(result.links)
    assert min(np.hypot(*(a - b)) for a, b in combinations(nodes.get_offsets(), 2)) > 0.45


def test_a_large_machine_with_large_noisy_pictures_fits_and_shows_its_hot_link():
    noise = np.random.default_rng(0).random((1500, 1500))

    async def send(node, channel):
        await channel.send([0] * 50)

    async def receive(node, channel):
        await channel.receive()

    def workload(system, image: archsim.Picture):
        channel = system.channel(7001, 7002)
        system.start(7001, send, channel)
        system.start(7002, receive, channel)
        system.run()
        return {f"field {k}": noise[k : k + 512, :512] for k in range(14)}

    result = archsim.run(workload, plain(rows=40, columns=250), image=noise)
    page = report_files(result)["report.html"]
    assert len(page) < 5e6
    assert "node 7001 → node 7002" in Page(page).text
    assert np.nanmax(network.topology(Usage(result)).axes[1].images[0].get_array()) == 200


@pytest.mark.parametrize("case", ["nothing", "one processor", "timers"])
def test_a_run_with_little_to_show_has_a_report(case):
    result = run_case(case)
    text = Page(report_files(result)["report.html"]).text
    assert result.finding.cause in text
    assert ("Where the time goes" in text) == bool(result.seconds)


def test_further_arrays_are_shown_and_an_outline_is_drawn_over_the_image():
    image, outline = np.full((1100, 1100), 90, np.uint8), np.zeros((1100, 1100), bool)
    outline[551] = True  # a row that sampling would skip
    stages = np.zeros((2, 9, 9), int)
    odd = {"holes": np.full((8, 8), np.nan), "waves": np.ones((8, 8), complex), "none": np.ones(0)}

    def workload(system, image: archsim.Picture):
        return giving(outline=outline, stage_labels=stages, **odd)(system)

    result = archsim.run(workload, plain(), image=image)
    shown = {picture.caption.split(",")[0]: picture for picture in pictures(result)}
    assert set(shown) == {
        "Input",
        "outline",
        "stage_labels[0]",
        "stage_labels[1]",
        "holes",
        "waves",
    }
    overlay = np.asarray(shown["outline"].pixels.convert("RGB"))
    assert (overlay[551 // 3] == (255, 214, 0)).all()
    assert (overlay[0] == 90).all()
    assert "64 values not finite" in Page(report_files(result)["report.html"]).text


def test_a_notebook_gets_the_report_in_a_frame():
    result = run_case("serial")
    ((tag, attributes),) = Page(result._repr_html_()).tags
    assert (tag, attributes["srcdoc"].encode()) == ("iframe", report_files(result)["report.html"])
    assert "Repeat the call" in attributes["srcdoc"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_draws_the_finding_the_labels_and_the_timeline(pyramid, tmp_path):
    pyramid.save(tmp_path / "out")
    command = [
        *(shutil.which("chromium"), "--headless", "--disable-gpu", "--disable-quic"),
        *("--no-first-run", "--disable-background-networking", "--disable-component-update"),
        *("--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"),
        *("--window-size=1200,1500", f"--screenshot={tmp_path / 'page.png'}"),
        (tmp_path / "out" / "report.html").as_uri(),
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.insert(1, "--no-sandbox")
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    with Image.open(tmp_path / "page.png") as screenshot:
        pixels = np.asarray(screenshot.convert("RGB"), int)
    tops = []
    for colour in (0xEE, 0xF6, 0xFB), (0xE6, 0x9F, 0x00), (0x56, 0xB4, 0xE9):
        in_each_row = (abs(pixels - colour).max(axis=2) <= 2).sum(axis=1)
        assert in_each_row.sum() > 10_000
        tops.append((in_each_row > 100).argmax())
    assert tops == sorted(tops)
