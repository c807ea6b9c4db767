import shlex

import pytest

from tests.support.bench import swemem
from tests.support.pages import save_rows
from tests.support.saved_arms import save_bench, save_run


def cells(page, table, arm):
    row = page.get_by_role("table", name=table).locator("tbody tr", has=page.locator(f"th:text-is('{arm}')"))
    return [" ".join(text.split()) for text in row.locator("td").all_inner_texts()]


@pytest.fixture
def path(tmp_path):
    arms = {"stock": ["yynnnnnnnn"], "tool": ["yyyyyyyyyn"], "digest": ["??????????"]}
    swemem("report", save_bench(tmp_path, arms, costs={"tool": 0.5}), "--html", tmp_path / "report.html")
    return tmp_path / "report.html"


def test_the_page_gives_the_figures_without_a_script(path, visit):
    page = visit(path, java_script_enabled=False)
    assert cells(page, "Resolve rate", "tool") == ["10", "0", "9 of 10", "90.0% 59.6% to 98.2%"]
    assert cells(page, "Resolve rate", "digest") == ["10", "10", "-", "no verdict"]
    assert cells(page, "Head to head", "tool")[2] == "resolves more p = 0.016"
    assert cells(page, "Head to head", "tool")[3].startswith("0.50")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator("#differences h3:visible").all_text_contents() == [f"Better on task-{n}" for n in range(2, 9)]


def test_each_run_has_a_command_that_opens_it(tmp_path, visit):
    folder = save_bench(tmp_path / "it's $HOME", {"stock": ["ny?"], "tool": ["yy?"]})
    swemem("report", folder, "--html", tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    commands = [shlex.split(text) for text in page.locator("#runs li code").all_text_contents()]
    assert [swemem(*command[1:]).stdout.split()[0] for command in commands] == ["task-0", "task-1", "task-2"] * 2
    differing = page.locator("#differences li")
    assert differing.locator(".pill").all_text_contents() == ["resolved", "not resolved"]
    assert list(map(shlex.split, differing.locator("code").all_text_contents())) == [commands[3], commands[0]]


def test_a_run_of_a_data_set_is_a_click_away(tmp_path, visit):
    arms = [save_rows(tmp_path / f"{name}.jsonl", results) for name, results in {"stock": "nn", "tool": "ny"}.items()]
    swemem("report", *arms, "--html", tmp_path / "out/report.html", "--pages", tmp_path / "pages #1")
    assert len(list((tmp_path / "pages #1").iterdir())) == 4
    page = visit(tmp_path / "out/report.html")
    page.locator("#differences summary").click()
    assert page.locator("#differences li code").first.text_content().endswith("tool.jsonl --run 2")
    page.locator("#differences a").first.click()
    assert page.locator("#prompt .body").text_content() == "Task 1."


def test_an_interval_is_drawn_to_scale(path, visit):
    interval = visit(path).locator(".interval").nth(1)
    axis, drawn = interval.bounding_box(), interval.locator("i").bounding_box()
    ends = [(x - axis["x"]) / axis["width"] for x in (drawn["x"], drawn["x"] + drawn["width"])]
    assert ends == pytest.approx([0.596, 0.982], abs=0.01)


def test_a_narrow_screen_needs_no_sideways_scrolling(path, visit):
    page = visit(path, width=340, color_scheme="dark")
    page.locator("details").evaluate_all("(all) => all.forEach((one) => (one.open = true))")
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_markup_stays_text(tmp_path, visit):
    markup = "<img src=x onerror=alert(1)>"
    save_run(tmp_path / markup, markup, model=markup, exit_status=markup)
    swemem("report", tmp_path, "--html", tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert cells(page, "Exits and compressions", markup) == [f"1 {markup}", "none"]
    assert page.locator("img").count() == 0


def test_long_names_break_no_figure_across_lines(tmp_path, visit):
    arms = {"stock " * 20 + "arm": ["yn"], "tool " * 20 + "arm": ["yy"]}
    swemem("report", save_bench(tmp_path, arms), "--html", tmp_path / "report.html")
    ratios = visit(tmp_path / "report.html", width=800).get_by_text("1.00x")
    assert ratios.evaluate_all("(all) => all.map((one) => one.getClientRects().length)") == [1, 1]
