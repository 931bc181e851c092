"""Topologies against networkx, and the keys that describe a machine."""

import tomllib
from itertools import pairwise, product

import networkx as nx
import numpy as np
import pytest

import archsim
from archsim import InputError
from archsim.hardware.catalogue import NOTES, covers, leaves
from archsim.hardware.descriptions import Network
from archsim.papers.cohen_cooper.machine import Pyramid
from archsim.plugins import catalogue

SHAPES = [
    ({"rows": 3, "columns": 5}, nx.grid_2d_graph(3, 5)),
    ({"rows": 1, "columns": 1}, nx.empty_graph(1)),
    ({"nodes": 12}, nx.grid_2d_graph(3, 4)),
    ({"topology": "torus", "rows": 4, "columns": 5}, nx.grid_2d_graph(4, 5, periodic=True)),
    ({"topology": "torus", "rows": 2, "columns": 3}, nx.circular_ladder_graph(3)),
    ({"topology": "ring", "nodes": 7}, nx.cycle_graph(7)),
    ({"topology": "ring"}, nx.cycle_graph(16)),
    ({"topology": "pipeline", "nodes": 5}, nx.path_graph(5)),
    ({"topology": "tree", "nodes": 11, "branching": 3}, nx.full_rary_tree(3, 11)),
    ({"topology": "hypercube"}, nx.hypercube_graph(4)),
    ({"topology": "crossbar", "nodes": 6}, nx.star_graph(6)),
    ({"graph": list(nx.petersen_graph().edges)}, nx.petersen_graph()),
    ({"topology": "ring", "nodes": 5, "host": {}}, nx.tadpole_graph(5, 1)),
]


@pytest.mark.parametrize(("keys", "expected"), SHAPES)
def test_routes_are_shortest_paths_in_the_expected_graph(keys, expected):
    machine = archsim.machine("t800-grid", **keys)
    graph = nx.empty_graph(machine.size)
    graph.add_edges_from(machine.edges())
    assert nx.is_isomorphic(graph, expected)
    assert sorted(machine.workers) == list(range(machine.topology.nodes))
    for source, target in product(range(machine.size), repeat=2):
        route = machine.route(source, target)
        assert (route[0], route[-1]) == (source, target)
        assert nx.is_path(graph, route)
        assert len(route) - 1 == nx.shortest_path_length(graph, source, target)


@pytest.mark.parametrize("topology", ["mesh", "torus", "ring", "pipeline", "hypercube"])
def test_consecutive_workers_are_neighbours(topology):
    machine = archsim.machine("t800-grid", topology=topology)
    assert all(len(machine.route(a, b)) == 2 for a, b in pairwise(machine.workers))


def test_graph_files_give_the_same_machine_however_they_are_saved(tmp_path):
    graph = nx.relabel_nodes(nx.petersen_graph(), lambda k: f"n{k}")
    nx.write_graphml(graph, tmp_path / "a.graphml")
    nx.write_edgelist(graph, tmp_path / "b.edges")
    lines = [f'"{b}","{a}"' for a, b in reversed(list(graph.edges))]
    (tmp_path / "c.csv").write_text("\r\n".join(["# links", *lines, ""]), encoding="utf-8-sig")
    machines = [
        archsim.machine("t800-grid", graph=str(path), processors={"n3": "t800-30"})
        for path in tmp_path.iterdir()
    ]
    assert len({str([m.route(0, k) for k in range(10)]) for m in machines}) == 1
    assert {(m.node_name(3), m.processor_at(3).model) for m in machines} == {("node n3", "t800-30")}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (
            {"topology": "hypercube", "nodes": 32},
            "hypercube needs 5 links at node 0, and a t800-20 has 4",
        ),
        ({"topology": "tree", "branching": 4}, "tree needs 5 links at node 1"),
        ({"topology": "torus", "host": {}}, "5 links at node 0, one of them to the host"),
        ({"processors": {"5": "cvax"}}, "4 links at node 5, and a cvax has 0"),
        ({"topology": "hypercube", "nodes": 12}, "machine.nodes: a hypercube has a power of two"),
        ({"nodes": 10, "rows": 4}, "machine.nodes: 10 do not fill"),
        ({"rows": 10**5, "columns": 10**5}, "past the limit"),
        ({"rows": 0}, "machine.rows: should be greater than or equal to 1"),
        ({"rows": True}, "machine.rows: a number is needed"),
        ({"colums": 2}, "machine.colums: unknown key: did you mean columns?"),
        (
            {"processor": {"clok": "1 MHz"}},
            "machine.processor.clok: unknown key: did you mean clock?",
        ),
        ({"processor": {"clock": 20}}, "machine.processor.clock: 20 needs a unit"),
        ({"processor": {"costs": {"mull": 1}}}, "machine.processor.costs.mull: unknown operation"),
        ({"processor": "t80"}, "machine.processor: there is no processor model 't80'"),
        ({"link": {"rate": "0 Mbit/s"}}, "machine.link.rate: '0 Mbit/s' should be more than zero"),
        ({"processors": {"16": "t800-30"}}, "machine.processors: this mesh has no node 16"),
        ({"graph": [[0, 1], [2, 3]]}, "machine.graph: no route leads from node 0 to 2"),
        ({"graph": [[0, 1]], "nodes": 3}, "machine.nodes: the graph sets this"),
        ({"graph": "absent.txt"}, "absent.txt: No such file"),
    ],
)
def test_a_bad_machine_is_refused_by_key(keys, cause):
    with pytest.raises(InputError) as error:
        archsim.machine("t800-grid", **keys)
    assert cause in str(error.value)


def test_a_model_can_build_on_another_beside_it(tmp_path):
    (tmp_path / "chip.toml").write_text('model = "t800-20"\nclock = "25 MHz"')
    (tmp_path / "board.toml").write_text('model = "t800-grid"\nprocessor = "chip.toml"\nnodes = 6')
    machine = archsim.machine(tmp_path / "board.toml", processor={"memory": "on-chip"})
    assert (machine.size, machine.clock, machine.processor.memory) == (6, 25_000_000, "on-chip")
    notes = {figure.key: figure for figure in machine.figures}
    assert notes["processor.clock"][1:] == ("25 MHz", "assumption", "Set by the user.")
    assert notes["processor.links"].basis == "source"
    assert "rows" not in notes
    (tmp_path / "loop.toml").write_text('model = "loop.toml"')
    with pytest.raises(InputError, match="built on itself"):
        archsim.machine(tmp_path / "loop.toml")


MODELS = [
    path
    for kind in ("machines", "processors", "links")
    for (path,) in catalogue(f"models/{kind}").values()
]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_every_shipped_figure_has_a_source_or_is_an_assumption(path):
    table = tomllib.loads(path.read_text(encoding="utf-8"))
    notes = table.get("sources", {}) | table.get("assumptions", {})
    figures = [
        key
        for key in leaves(table)
        if key.split(".")[0] not in (*NOTES, *Network.part_folders(), *Pyramid.part_folders())
    ]
    assert [key for key in figures if not any(covers(note, key) for note in notes)] == []
    assert not any("recalled" in note for note in table.get("sources", {}).values())


def test_a_hosts_or_a_nodes_partial_table_changes_the_machines_own_part():
    keys = {"host": {"link": {"latency": "1 us"}}, "processors": {"2": {"clock": "10 MHz"}}}
    machine = archsim.machine(
        "t800-grid", graph=[[1, 2], [2, 3]], link={"rate": "5 Mbit/s"}, **keys
    )
    link, slow = machine.link_between(machine.root, 0), machine.processor_at(1)
    assert (link.rate.text, link.latency.text) == ("5 Mbit/s", "1 us")
    assert (slow.clock.text, slow.costs) == ("10 MHz", machine.processor.costs)


def test_notes_go_with_their_figures_and_an_inline_machine_has_its_own():
    keys = {figure.key for figure in archsim.machine("pyramid", controller="epiphany").figures}
    assert "controller" not in keys
    inline = archsim.machine(processor={"clock": "1 GHz", "costs": {"other": 1}})
    assert ("processor.clock", "1 GHz", "assumption", "Set by the user.") in inline.figures


@pytest.mark.parametrize(
    "keys",
    [
        *(
            {"topology": name, "nodes": 16}
            for name in ("mesh", "torus", "ring", "hypercube", "tree", "crossbar")
        ),
        {"topology": "tree", "nodes": 5, "branching": 1},
        {"topology": "torus", "rows": 3, "columns": 5},
        {"graph": nx.petersen_graph()},
    ],
)
@pytest.mark.parametrize("host", [{}, {"host": {}}, {"host": {"node": 2}}])
def test_routes_made_all_at_once_are_those_made_one_by_one(keys, host):
    machine = archsim.machine("ideal", **keys, **host)
    sources, targets = np.indices((machine.size, machine.size)).reshape(2, -1)
    routes = [[source] for source in sources.tolist()]
    for route, stride, length in zip(*machine.moves(sources, targets), strict=True):
        routes[route] += [routes[route][-1] + stride * hop for hop in range(1, length + 1)]
    assert routes == list(map(machine.route, sources.tolist(), targets.tolist()))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"topology": "ring", "nodes": 16385}, "67,108,864 hops"),
        ({"topology": "ring", "nodes": 32000, "host": {"node": 5}}, "67,108,864 hops"),
        ({"rows": 64, "columns": 2048}, "67,108,864 hops"),
        *(
            ({"topology": name, "nodes": 2**20}, "131,072 nodes")
            for name in ("crossbar", "hypercube", "tree")
        ),
    ],
)
def test_a_group_that_would_not_fit_in_memory_is_refused(keys, cause):
    with pytest.raises(InputError, match=f"past the limit of {cause}"):
        archsim.Group(archsim.System(archsim.machine("ideal", **keys)))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((key, None) for key in ("idle_power", "cores", "power", "issue", "speed", "width")),
        *(("clcok", "clock"), ("Clock", "clock"), ("clock_rate", "clock"), ("cost", "costs")),
        *(("memroy", "memory"), ("onchip", "on_chip"), ("schedular", "scheduler")),
        *(("wrod", "word"), ("percision", "precision"), ("source", "sources")),
        ("cache", "data_cache"),
    ],
)
def test_a_hint_is_offered_only_if_it_is_near(typed, meant):
    with pytest.raises(InputError, match=f"did you mean {meant}" if meant else "choose from"):
        archsim.processor("t800-20", **{typed: 1})
    if not meant:
        with pytest.raises(InputError, match="choose from"):
            archsim.machine("t800", **{typed: 1})
