"""Set archsim up in .venv, and run it, its tests or its checks. It needs only Python.

python3 run.py reproduce     or any other archsim command
python3 run.py test          the tests, on several cores, or with any pytest arguments
python3 run.py lint          ruff, mypy and import-linter
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
TOOLS = VENV / ("Scripts" if os.name == "nt" else "bin")
LINT = ["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"], ["lint-imports"]


def install(extra: str) -> None:
    stamp, wanted = VENV / f"installed{extra}", (ROOT / "pyproject.toml").read_bytes()
    if not (stamp.exists() and stamp.read_bytes() == wanted):
        print(f"Installing archsim in {VENV}", file=sys.stderr)
        venv.create(VENV, with_pip=True)
        pip = [TOOLS / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "--editable", f".{extra}"], cwd=ROOT, stdout=sys.stderr, check=True)
        stamp.write_bytes(wanted)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before pip can say so)
        sys.exit("archsim needs Python 3.11 or later")
    if arguments[:1] not in (["test"], ["lint"]):
        install("")
        return subprocess.call([TOOLS / "archsim", *arguments])
    install("[dev]")
    options = arguments[1:] or ["--numprocesses=auto", "--maxprocesses=8", "--dist=worksteal"]
    commands = LINT if arguments[0] == "lint" else [["pytest", *options]]
    return max(abs(subprocess.call([TOOLS / tool, *rest], cwd=ROOT)) for tool, *rest in commands)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
