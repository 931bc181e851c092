"""Every example in the manual runs, and every link in it leads somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from archsim.cli import app
from archsim.scenario.jobs import check
from archsim.scenario.scenarios import Scenario

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for number, (language, text) in enumerate(BLOCK.findall(page.read_text(encoding="utf-8"))):
        path = tmp_path / f"example-{number}.{language}"
        path.write_text(text, encoding="utf-8")
        if language == "python":
            exec(compile(text, str(path), "exec"), namespace)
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
            assert language == "text"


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
