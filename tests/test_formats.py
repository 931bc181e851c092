"""Number formats and integer work, from a machine's key to its reports and sweeps."""

import numpy as np
import pytest
from rigs import plain
from sweep_project import csv_rows

import archsim
from archsim import InputError, PerLane, System
from archsim.analysis.usage import Usage
from archsim.report import run_tables
from archsim.report.run import files

FIELDS = [{"mean": 100, "variance": 60, "beta": [0.3, 0.1]}, {"mean": 110, "variance": 200}]
SCENE = {"scene": "disc", "rows": 16, "columns": 16, "fields": FIELDS, "bytes": True}
SMALL_PYRAMID = {
    "machine": "pyramid",
    "workload": {"name": "hierarchical", "window": 16},
    "input": {"fields": FIELDS, "generate": SCENE},
}


def on_pyramid(**keys):
    overrides = {f"machine.{key.replace('__', '.')}": value for key, value in keys.items()}
    return archsim.run(SMALL_PYRAMID, overrides=overrides)


def test_a_format_reads_back_as_its_name():
    assert archsim.processor("t800-20").format == "float64"
    assert archsim.processor("t800-20", format=" Q8.08").format == "q8.8"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("half", "choose from float64"), (16, "not a format"), ("q0.8", "sign"), ("q40.40", "53")],
)
def test_a_bad_format_is_refused_once_by_its_key(name, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        archsim.machine("pyramid", cell={"format": name})
    assert refusal.value.key == "machine.cell.format"
    assert "subtractor" not in str(refusal.value)


@archsim.kernel
def first(x):
    return x[0]


@pytest.mark.parametrize(
    ("keys", "size"),
    [
        ({}, 4),
        ({"format": "float64"}, 4),
        ({"format": "float64", "precision": "double"}, 8),
        ({"format": "float32", "precision": "double", "double": {"div": 9}}, 4),
        ({"format": "bfloat16"}, 2),
        ({"format": "q1.7"}, 1),
        ({"format": "q9.8"}, 3),
    ],
)
def test_a_format_sets_the_bytes_of_a_float(keys, size):
    async def send(node, channel):
        await node.run(first, np.zeros(100))
        await channel.send(np.zeros(10))

    async def receive(node, channel):
        await channel.receive()

    system = System(plain(processor=keys))
    channel = system.channel(0, 1)
    system.start(0, send, channel)
    system.start(1, receive, channel)
    record = system.run()
    assert (record.link_bytes, record.ticks) == (10 * size, 10 * size * 10)
    assert record.nodes[0].memory == (100 + 1) * size


def test_precision_beside_a_format_only_chooses_prices():
    single, double = (
        archsim.processor("t800-20", format="float16", precision=precision)
        for precision in ("single", "double")
    )
    assert single.cycles(archsim.Work.of(mul=1)) < double.cycles(archsim.Work.of(mul=1))
    with pytest.raises(InputError, match="precision: this key would have no effect"):
        archsim.processor("pyramid-cell", format="float16", precision="double")


def test_the_ports_take_the_cells_format_and_the_controller_keeps_its_own():
    wide, narrow = on_pyramid(), on_pyramid(cell__format="bfloat16")
    formats = [node["format"] for node in narrow.nodes]
    assert formats == ["float64"] + ["bfloat16"] * (len(formats) - 1)
    for before, after in zip(wide.nodes[3:], narrow.nodes[3:], strict=True):
        assert 2 * after["bytes_received"] == before["bytes_received"]
    controller, _, read_out_port, *_ = zip(wide.nodes, narrow.nodes, strict=True)
    assert [node["bytes_sent"] for node in read_out_port] == [800, 400]  # 2 × 20 × 5 terms
    assert len({node["bytes_sent"] for node in controller}) == 1
    own = on_pyramid(cell__format="bfloat16", subtractor__format="float64")
    assert [node["format"] for node in own.nodes[1:3]] == ["float64", "bfloat16"]


@pytest.mark.parametrize(
    ("keys", "factor"),
    [
        ({"cell__format": "float64"}, 1),
        ({"cell__format": "float32"}, 1),
        ({"cell__format": "bfloat16"}, 1 / 9),
        ({"cell__format": "q32.16"}, 4),
    ],
)
def test_a_multipliers_price_and_power_go_with_the_square_of_its_bits(keys, factor):
    default, result = on_pyramid(), on_pyramid(**keys)
    multipliers = result.parts["multipliers"]["count"] - 1  # the controller's has no price
    assert result.parts["multipliers"]["price"] == pytest.approx(multipliers * 150 * factor)
    assert result.parts["multipliers"]["watts"] == pytest.approx(multipliers * 5 * factor)
    assert result.cost == pytest.approx(default.cost + multipliers * 150 * (factor - 1))
    bases = {figure["key"]: figure["basis"] for figure in result.machine["figures"]}
    assert bases["cell.multiplier_bits"] == "assumption"


def test_the_rule_for_multipliers_is_listed_for_a_model_that_does_not_note_it():
    def assumed(**keys):
        machine = plain(processor={"parts": {"multiplier": {"price": 9}}, **keys})
        return {figure.key for figure in machine.figures if figure.basis == "assumption"}

    assert assumed(format="q4.4") - assumed() == {"processor.format", "processor.multiplier_bits"}


@archsim.kernel
def layer(weights, x, y):
    for i in range(len(y)):
        total = 0
        for j in range(len(x)):
            total += weights[i, j] * x[j]
        y[i] = total


def integer_layer(system, rows: int = 700):
    arrays = np.ones((rows, 10_000), np.int8), np.ones(10_000, np.int8), np.zeros(rows, np.int32)

    async def actor(node):
        await node.run(layer, *arrays)

    system.start(0, actor)
    system.run()


def test_an_integer_layer_is_work_in_results_and_reports(tmp_path):
    result = archsim.run({"machine": plain(), "workload": integer_layer})
    for operations in result.operations, result.phases["main"]["operations"]:
        assert (operations["int_mul"], operations["int_add"]) == (7_000_000, 7_000_000)
    headlines = run_tables.headlines(Usage(result))
    assert (headlines["Float operations"], headlines["Integer operations"]) == ("0", "14,000,000")
    assert (result.overflows, result.overflow_lines, "Overflows" in headlines) == (0, [], False)
    result.save(tmp_path / "run")
    assert "14,000,000" in str(result)
    assert "float64" not in str(result)
    assert "14,000,000" in (tmp_path / "run" / "report.html").read_text()
    for name in "summary.csv", "phases.csv":
        assert csv_rows(tmp_path / "run" / name)[0]["int_mul"] == "7000000"
    assert "14,000,000" in str(archsim.compare(result, result))


def test_a_sweep_shows_the_operations_of_integer_work(tmp_path):
    scenario = {"machine": "t800", "workload": {"name": integer_layer}}
    sweep = archsim.sweep(scenario, {"workload.rows": [3, 7]}, jobs=1)
    sweep.save(tmp_path / "sweep")
    for shown in str(sweep), (tmp_path / "sweep" / "report.html").read_text():
        for words in "int_mul", "int_add", "30,000", "70,000":
            assert words in shown


def test_a_sweep_can_be_searched_by_its_integer_work():
    sweep = archsim.sweep("jacobi", {"workload.steps": [3, 1, 2]}, minimise="int_add", jobs=1)
    alone = archsim.run("jacobi", steps=1)
    assert sweep.best["int_add"] == alone.operations["int_add"] > 0
    assert "int_add" not in str(sweep.search(minimise="seconds"))  # they are only subscripts


@archsim.kernel
def square(x):
    return x * x


def test_a_level_shows_integers_only_if_it_has_no_floats():
    pyramid = on_pyramid()
    in_ring = [pyramid.phases[phase]["operations"] for phase in ("within", "between")]
    assert all(operations["int_add"] for operations in in_ring)
    levels = Usage(pyramid).levels
    assert sum(level.arithmetic for level in levels) == sum(o["mul"] + o["add"] for o in in_ring)
    assert "int_mul" not in run_tables.levels(Usage(pyramid)).header

    async def cell(lanes):
        await lanes.run(square, PerLane(np.arange(5)))

    def integer_cells(system):
        system.start(system.bank("squares", 5, level=0), cell)
        system.run()

    result = archsim.run({"machine": "t800", "workload": integer_cells})
    table = run_tables.levels(Usage(result))
    assert table.rows[0][table.header.index("int_mul")] == "5"
    assert b"5 integer" in files(result)["figures/pyramid.svg"]


@archsim.kernel
def scaled(kernel, self=2.0, offset=0.0):
    return kernel * self + offset


def test_a_node_and_a_bank_take_keywords_and_defaults():
    async def actor(node):
        return [await node.run(scaled, 3.0), await node.run(scaled, kernel=3.0, self=4.0)]

    async def cell(lanes):
        products = await lanes.run(scaled, offset=0.5, kernel=PerLane(np.arange(2.0)))
        return products.values.tolist()

    system = System(plain())
    started = system.start(0, actor), system.start(system.bank("cells", 2), cell)
    system.run()
    assert [each.result for each in started] == [[6, 12], [0.5, 2.5]]


def test_each_node_and_bank_rounds_to_its_own_format():
    async def actor(node):
        return await node.run(square, 1.1)

    async def cell(lanes):
        return (await lanes.run(square, PerLane(np.array([1.1])))).values.item()

    machine = plain(
        processor={"format": "float16"},
        nodes=2,
        processors={"1": {"format": "q4.4"}},
        host={"processor": {"format": "float64"}},
    )
    system = System(machine)
    started = [system.start(node, actor) for node in range(3)]
    started.append(system.start(system.bank("cells", 1), cell))
    system.run()
    half = float(np.float16(1.1) * np.float16(1.1))
    assert [each.result for each in started] == [half, 20 / 16, 1.1 * 1.1, half]  # 18² / 16 ≈ 20


def squares(system):
    async def actor(node):
        for x in 2.0, 300.0, 400.0:
            await node.run(square, x)

    for node in range(system.machine.size):
        system.start(node, actor)
    system.run()


SQUARES = {"machine": {"model": "t800-grid", "nodes": 3}, "workload": squares}


@pytest.mark.parametrize("format", ["float16", "q12.4"])
def test_overflows_are_counted_and_shown_by_line(format, tmp_path):
    narrow = {"machine.processors.1-2.format": format}
    result = archsim.run(SQUARES, overrides=narrow, explain=True)
    line = square.__wrapped__.__code__.co_firstlineno + 2
    source = {"kernel": "square", "file": "test_formats.py", "line": line, "text": "return x * x"}
    assert (result.overflows, result.overflow_lines) == (4, [source | {"count": 4}])
    result.save(tmp_path)
    comparison = archsim.compare(archsim.run(SQUARES), archsim.load(tmp_path))
    for shown in str(result), (tmp_path / "report.html").read_text(), str(comparison):
        for words in "4 overflows", f"test_formats.py:{line}", format:
            assert words in " ".join(shown.split())
    assert csv_rows(tmp_path / "summary.csv")[0]["overflows"] == "4"
    assert str(comparison).count("float64") == 2  # the default is named beside another format


@archsim.kernel
def inverse_square(x):
    return 1.0 / (x * x)


@pytest.mark.parametrize(
    ("format", "x", "advice"),
    [
        ("float16", 1e-4, "float16 holds magnitudes from 6e-08 to 65504."),
        ("q8.8", 0.01, "q8.8 holds magnitudes from 0.0039 to 128."),
        ("float64", 0.0, ""),
    ],
)
def test_an_error_of_arithmetic_names_a_narrow_format(format, x, advice):
    async def actor(node):
        await node.run(inverse_square, x)

    def workload(system):
        system.start(0, actor)
        system.run()

    with pytest.raises(archsim.SimulationError, match="division by zero") as failure:
        archsim.run({"machine": plain(processor={"format": format}), "workload": workload})
    assert isinstance(failure.value.__cause__, ZeroDivisionError)
    assert advice in str(failure.value)
    assert ("number format" in str(failure.value)) == bool(advice)


def test_a_sweep_shows_overflows_and_can_rule_them_out():
    vary = {"machine.cell.format": "q8.4,q24.4,float32"}
    sweep = archsim.sweep(SMALL_PYRAMID, vary, minimise="cost", jobs=1)
    assert [row["overflows"] for row in sweep.rows] == [
        on_pyramid(cell__format="q8.4").overflows,
        0,
        0,
    ]
    assert "1 of 3 designs had overflows, the one named among them" in str(sweep)
    assert sweep.search("overflows==0", minimise="cost").best["machine.cell.format"] == "float32"


def test_a_mesh_is_compared_with_one_processor_of_its_own_format():
    image = np.random.default_rng(0).integers(0, 256, (24, 24))

    def mesh(format, mapping):
        machine = {"model": "t800-grid", "nodes": 4, "processor": {"format": format}}
        scenario = {"machine": machine, "workload": "markov-mesh"}
        return archsim.run(scenario, image=image, mapping=mapping, iterations=0)

    serial, wavefront = mesh("bfloat16", "serial"), mesh("bfloat16", "wavefront")
    assert not np.array_equal(serial.labels, mesh("float64", "serial").labels)
    assert wavefront.metrics["labels_differing"] == np.mean(wavefront.labels != serial.labels)
