"""The docs' links, and the names in the map of the papers, lead somewhere."""

import re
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
