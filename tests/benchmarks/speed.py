"""Time archsim beside its peers, and beside the same arithmetic with no simulation.

speed.py [peers] [messages] [overhead] [scale] [commands]

With RELEASE set to a checkout of version 0.1.0, `messages` compares with that.
The C++ peers need g++, libsystemc-dev and libsimgrid-dev, and are left out without them.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np

import archsim
from archsim.counting import directly
from archsim.plugins import SHIPPED
from archsim.report.tables import Table
from archsim.report.text import seconds, times
from archsim.scenario.arrays import read_array
from archsim.segmentation import hierarchy, mesh
from archsim.segmentation.fields import fit_likelihood
from archsim.segmentation.pictures import grey

HERE = Path(__file__).parent
REPEATS = 5
NETWORKS = "ring 16 200000", "ring 1000 150000", "halo 5 1500", "halo 48 20", "halo 100 1"
CONTENDED = (
    *("alltoall 5 80", "alltoall 10 5", "alltoall 18 1"),
    *("farm 20 40000", "farm 100 30000", "farm 256 20000"),
)
PYRAMIDS = "pyramid 64 32", "pyramid 256 1", "pyramid 128 20"
COMMANDS = (
    *("--help", "list", "check pyramid", "run ping-pong", "run pyramid --json"),
    *("run pyramid --out result", "report result", "run relaxation", "run brodatz", "run urban"),
    "run relaxation --explain --trace",
    "compare textures --machine t800 --machine t800-grid --machine pyramid",
    "sweep sweep-scaling --json",
    "sweep ping-pong --vary machine.nodes=2..21 --vary seed=1..50 --json",
    "segment image.png --train train-0.png --train train-1.png --out labels.png",
    "reproduce",
)
WITHOUT_GC = "import gc, runpy, sys; gc.disable(); runpy.run_path(sys.argv.pop(1), {}, '__main__')"

# A child's peak memory starts at its parent's, so a small process stands in between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print([usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024])
"""


def compiled(name, library, folder):
    command = [
        "g++",
        "-std=c++17",
        "-O2",
        "-ffp-contract=off",
        HERE / "peers" / f"{name}.cpp",
        f"-l{library}",
    ]
    built = subprocess.run([*command, "-o", folder / name], capture_output=True, check=False)
    return [] if built.returncode else [[folder / name]]


def peers(folder):
    simpy = HERE / "peers" / "simpy_peer.py"
    programs = {
        "archsim": [[sys.executable, HERE / "archsim_peer.py"]],
        "SimPy": [[sys.executable, simpy], [sys.executable, "-c", WITHOUT_GC, simpy]],
        "SimGrid": compiled("simgrid_peer", "simgrid", folder),
        "SystemC": compiled("systemc_peer", "systemc", folder),
    }
    environment = os.environ | {"SC_COPYRIGHT_MESSAGE": "DISABLE"}
    rows = []
    for case in (*NETWORKS, *CONTENDED, *PYRAMIDS):
        best = {}
        answers = set()
        absent = (
            [] if case in NETWORKS else ["SimGrid"] if case in CONTENDED else ["SimPy", "SimGrid"]
        )
        simulators = [name for name in programs if name not in absent]
        for name in simulators * REPEATS:
            for command in programs[name]:
                run = json.loads(
                    subprocess.check_output([*command, *case.split()], env=environment)
                )
                answers.add((run["end_ns"], run["checksum"], run["messages"]))
                best[name] = min(best.get(name, np.inf), run["setup_s"] + run["run_s"])
        assert len(answers) == 1, f"the programs disagree on {case}: {answers}"
        own = best["archsim"]
        ratios = [times(best[name] / own) if name in best else "" for name in list(programs)[1:]]
        rows.append((case, seconds(own), *ratios))
    return Table(["Case", *programs], rows).markdown()


def messages(_):
    """Time messages on T800s, beside the release in the folder $RELEASE if that is set."""
    sources = {"Now": HERE.parents[1]}
    if "RELEASE" in os.environ:
        sources["0.1.0"] = os.environ["RELEASE"]
    command = [sys.executable, HERE / "messages.py"]
    rows = []
    for case in subprocess.check_output(command, text=True).splitlines():
        runs = [
            json.loads(subprocess.check_output([*command, case], env=os.environ | path))
            for path in ({"PYTHONPATH": str(source)} for source in sources.values())
        ]
        (count, now), *released = runs
        ratios = [times(before / now * count / their_count) for their_count, before in released]
        rows.append((case, f"{count:,}", seconds(now), seconds(now / count), *ratios))
    headings = ["Case", "Messages", "Time", "For each", "Speed beside 0.1.0"]
    return Table(headings[: len(rows[0])], rows).markdown()


def cpu_seconds(*functions):
    """Return each function's least CPU time, taking them in turn."""

    def timed(function):
        start = time.process_time()
        function()
        return time.process_time() - start

    return np.min([[timed(function) for function in functions] for _ in range(REPEATS + 1)], axis=0)


def product(a, b, c):
    for i in range(len(a)):
        for j in range(len(a)):
            total = 0.0
            for k in range(len(a)):
                total += a[i, k] * b[k, j]
            c[i, j] = total


def smooth(a, b, c):
    for _ in range(50):
        for i in range(1, len(a) - 1):
            for j in range(1, len(a) - 1):
                mean = 0.25 * (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1])
                c[i, j] = mean if mean > b[i, j] else b[i, j]


def textures(side):
    folder = SHIPPED / "scenarios" / "images" / "sinusoid-256-brick-grass"
    image, *train = (
        grey(read_array(folder / f"{name}.png")) for name in ("image", "train-0", "train-1")
    )
    return np.tile(image, (side // 256, side // 256)), train


def overhead(_):
    arrays = np.random.default_rng(0).random((3, 400, 400))
    image, train = textures(512)
    options = hierarchy.Options()
    cases = {}
    for function in product, smooth:
        forms = archsim.kernel(function), numba.njit(function, boundscheck=True)
        cases[f"Counted kernel `{function.__name__}`, 400 × 400"] = [
            lambda form=form: form(*arrays) for form in forms
        ]

    def simulated(machine, name, **keys):
        return lambda: archsim.run({"machine": machine, "workload": name}, image=image, **keys)

    def direct_hierarchy():
        directly(hierarchy.segment_image, image, [fit_likelihood(p, 2) for p in train], options)

    def direct_mesh():
        directly(mesh.segment, mesh.quantise(image), mesh.Method(), 4)

    for mapping in "strips", "wavefront":
        cases[f"Markov mesh, 512 × 512, {mapping}"] = (
            simulated("t800-grid", "markov-mesh", mapping=mapping),
            direct_mesh,
        )
    for machine in "pyramid", "t800-grid":
        cases[f"Hierarchy, 512 × 512, {machine}"] = (
            simulated(machine, "hierarchical", train=train),
            direct_hierarchy,
        )
    rows = [(name, *cpu_seconds(*pair)) for name, pair in cases.items()]
    rows = [(name, seconds(ours), seconds(bare), times(ours / bare)) for name, ours, bare in rows]
    return Table(["Case", "Counted or simulated", "Plain", "Ratio"], rows).markdown()


def measured(words, folder, cache=None):
    """Return a command's CPU time and its peak memory."""
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    command = [sys.executable, "-c", MEASURE, sys.executable, *words]
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment))


def sized(side):
    return ["--set", f"input.generate.rows={side}", "--set", f"input.generate.columns={side}"]


def scale(folder):
    np.save(folder / "large.npy", textures(1024)[0])
    train = SHIPPED / "scenarios/images/sinusoid-256-brick-grass"
    (folder / "large.toml").write_text(
        'machine = "pyramid"\n[workload]\nname = "hierarchical"\nwindow = 1024\n'
        f'[input]\nimage = "large.npy"\ntrain = ["{train}/train-0.png", "{train}/train-1.png"]'
    )
    peer = [HERE / "archsim_peer.py"]
    run = ["-m", "archsim", "run"]
    farm = [*run, "grass-earth", "--machine", "t800-grid", "--json"]
    farm += ["--set", "machine.processor.capacity=as needed"]  # the root holds the whole image
    wavefront = [*run, "markov-mesh", "--json", *sized(512), "--set"]
    cases = {
        "Pyramid of side 1024, 1.7 million processors, with report": [*run, "large.toml"],
        "Farm on 128 × 128 T800s, with report": [*run, "textures", "--set", "machine.nodes=16384"],
        "Halo on 128 × 128 nodes, 30 rounds": [*peer, "halo", "128", "30"],
        "Hierarchy on 16 T800s, 512 × 512": [*farm, *sized(512)],
        "Hierarchy on 16 T800s, 1620 × 1620": [*farm, *sized(1620)],
        "Wavefront, 512 × 512, 16 T800s": [*wavefront, "machine.nodes=16"],
        "Wavefront, 512 × 512, 160 T800s": [*wavefront, "machine.nodes=160"],
        "Ring, 1 million messages": [*peer, "ring", "16", "1000000"],
        "Ring, 10 million messages": [*peer, "ring", "16", "10000000"],
    }
    rows = []
    for name, words in cases.items():
        cpu_time, memory = measured(words, folder)
        rows.append((name, seconds(cpu_time), f"{memory / 1e6:,.0f} MB"))
    return Table(["Case", "CPU time", "Memory"], rows).markdown()


def commands(folder):
    shutil.copytree(SHIPPED / "scenarios/images/disc-128-gravel-grass", folder, dirs_exist_ok=True)
    rows = []
    for number, line in enumerate(COMMANDS):
        words = ["-m", "archsim", *shlex.split(line)]
        cache = folder / f"cache-{number}"
        first, *later = (measured(words, folder, cache)[0] for _ in range(3))
        rows.append((f"`{line}`", seconds(first), seconds(min(later))))
    return Table(["`archsim`", "First run", "Later"], rows).markdown()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, messages, overhead, scale, commands)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            print(parts[name](Path(scratch)), end="\n\n", flush=True)
