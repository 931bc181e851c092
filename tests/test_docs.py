"""Every example in the manual runs, and every link in it leads somewhere."""

import inspect
import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import archsim
from archsim.cli import app
from archsim.scenario.jobs import check
from archsim.scenario.scenarios import Scenario

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for number, (language, text) in enumerate(BLOCK.findall(page.read_text(encoding="utf-8"))):
        path = tmp_path / f"example-{number}.{language}"
        path.write_text(text, encoding="utf-8")
        if language == "python":
            capsys.readouterr()
            exec(compile(text, str(path), "exec"), namespace)
        elif language == "output":
            assert capsys.readouterr().out == text
        elif language == "toml":
            assert check(Scenario.load(path)) == []
        elif language == "sh":
            for words in (
                shlex.split(line, True) for line in text.replace("\\\n", "").splitlines()
            ):
                if words[:1] == ["archsim"]:
                    outcome = CliRunner().invoke(app, words[1:], catch_exceptions=False)
                    assert outcome.exit_code == 0, outcome.output
        else:
            assert language in ("text", "pycon")  # the latter are run in their docstrings


def anchors(page):
    headings = re.findall(
        r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE
    )
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page",
    [*PAGES, *sorted(ROOT.glob("reports/*/README.md"))],
    ids=lambda p: str(p.relative_to(ROOT)),
)
def test_the_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_api_reference_is_current_and_lists_every_export():
    script = runpy.run_path(str(ROOT / "docs/make_api.py"))
    assert sorted(" ".join(script["GROUPS"].values()).split()) == sorted(archsim.__all__)
    assert (ROOT / "docs/api.md").read_text(encoding="utf-8") == script["reference"]()


def test_every_exported_function_has_an_example():
    exports = {name: getattr(archsim, name) for name in archsim.__all__}
    functions = {name: value for name, value in exports.items() if inspect.isfunction(value)}
    assert {"run", "kernel", "segment"} <= functions.keys()
    assert [name for name, function in functions.items() if ">>>" not in function.__doc__] == []
