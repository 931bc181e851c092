"""A user's project whose times can be worked out by hand, and which notes each point it runs."""

import csv
import json
import subprocess
import sys

import numpy as np
from PIL import Image

WORKLOAD = '''
import os, signal, sys, time
from pathlib import Path
import numpy as np
import helper
from tools import rates

OFFSET = 0


def chore(system, image, n: int = 1, fate: str = "", at: int = -1, log: str = "", seed: int = 0):
    """Each node spends 1000 n cycles, shared among them, and `seed` more."""
    if log:
        with open(log, "a") as file:
            print(n, os.getpid(), file=file)
    if n == at and fate == "refuse":
        raise ValueError("n is unlucky")

    async def share(node):
        await node.spend(1000 * n // system.machine.size + seed)

    for node in range(system.machine.size):
        system.start(node, share)
    record = system.run()
    if n == at:
        while fate == "stall" and Path(log + ".hold").exists():
            time.sleep(0.01)
        if fate == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if fate == "exit":
            os._exit(3)
        if fate == "leave":
            os._exit(0)
        if fate == "quit":
            sys.exit(0)
        if fate == "raise":
            print("about to divide")
            1 / 0
    table = np.loadtxt(Path(__file__).parent / "data" / "table.txt")
    return {
        "jobs_per_second": n / record.seconds,
        "sum": OFFSET + helper.TERM + rates.TERM + float(table) + float(image.sum()),
        "edges": len(list(system.machine.edges())),
    }
'''
FILES = {
    "chore.py": WORKLOAD,
    "helper.py": "TERM = 10\n",
    "tools/rates.py": "TERM = 200\n",
    "data/table.txt": "3000\n",
    "parts/chip.toml": 'model = "t800-20"\nclock = "10 MHz"\n',
    "parts/board.toml": 'processor = "chip.toml"\nlink = "inmos"\n',
    "parts/net.edges": "a b\nb c\n",
    "s.toml": 'machine = "parts/board.toml"\nworkload = "chore.py:chore"\ninput.image = "i.png"\n',
}
SUM = 10 + 200 + 3000 + 4


def make(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    paint(folder / "i.png", 1)
    return folder


def paint(path, grey):
    Image.fromarray(np.full((2, 2), grey, np.uint8)).save(path)


def logged(log):
    """Return the n of each point that has run since this was last asked."""
    lines = log.read_text().splitlines() if log.exists() else []
    log.write_text("")
    return sorted(int(line.split()[0]) for line in lines)


def csv_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def saved_points(out):
    path = out / "points.jsonl"
    return path.read_bytes().count(b"\n") - 1 if path.exists() else 0


def start(*arguments, **options):
    command = [sys.executable, "-m", "archsim", "sweep", *arguments]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def swept(*arguments, **options):
    """Run the command in a process of its own, and return its document and its remarks."""
    with start(*arguments, "--json", **options) as process:
        output, remarks = process.communicate(timeout=120)
    assert process.returncode == 0, remarks
    return json.loads(output), remarks
