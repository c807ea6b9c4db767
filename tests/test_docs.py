"""The manual is true: its links lead somewhere, its commands run, and its settings are the code's."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "swemem_plugin"
PAGES = [ROOT / "README.md", ROOT / "trajectories" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_the_commands_that_need_no_key_run(page, tmp_path):
    """Those that need a key, a GPU, Docker or the network are fenced as `bash`."""
    for folder in ("trajectories", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = ["bash", "-euo", "pipefail", "-c", "".join(blocks(page, "sh"))]
    done = subprocess.run(script, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr


def test_the_journals_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(*blocks(ROOT / "docs" / "journal.md", "python"), {})

    assert capsys.readouterr().out.startswith("1 2 3\n2 4 3\n")


def test_the_settings_table_is_the_codes():
    script = runpy.run_path(ROOT / "docs" / "settings_table.py")

    assert script["PAGE"].read_text() == script["current_page"](), "run python docs/settings_table.py"


def test_the_map_of_the_papers_names_real_functions_and_tests():
    text = (ROOT / "docs" / "papers.md").read_text()
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert [name for name in re.findall(r"`(test_\w+)`", text) if f"def {name}(" not in tests] == []

    functions = re.findall(r"`((?:memory|runs)(?:\.[a-z_]+)+?)\.((?:[A-Z]\w+\.)?\w+)`", text)
    assert functions
    for module, name in functions:
        path = PACKAGE.joinpath(*module.split("."))
        source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text()
        assert all(re.search(rf"(def|class) {part}\b", source) for part in name.split(".")), (module, name)
