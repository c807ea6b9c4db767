import re
from dataclasses import replace

import pytest

from swemem_plugin.memory.core.messages import full_text
from tests.support.models import filler
from tests.support.pages import is_on_screen, synthetic, title, written

HOLDING_CALLS = """(text) => stretches(new Search(text).hits())
    .flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, n) => first + n))"""


def stays(page):
    return page.locator(".hits p").all_inner_texts()


def test_the_calls_found_are_those_whose_requests_held_the_text(eventful, visit):
    outcome, path = eventful
    page = visit(path)
    prompts = ["\n".join(map(full_text, request.messages)) for request in outcome.provider.received]
    lines = sorted({line for prompt in prompts for line in prompt.splitlines() if len(line) > 12})
    tools = str(outcome.run.tools).lower()
    texts = [line for line in lines[:: len(lines) // 40] if line.lower() not in tools]
    for text in [*texts, "Four.</", "Go on.", "middle clipped", "call compress now", "nowhere at all"]:
        pattern = re.compile(r"\s+".join(map(re.escape, text.split())), re.IGNORECASE)
        assert page.evaluate(HOLDING_CALLS, text) == [n for n, one in enumerate(prompts, 1) if pattern.search(one)], (
            text
        )


def test_the_keyboard_follows_a_text_into_the_prompt_and_out(eventful, visit):
    page = visit(eventful[1])
    page.keyboard.press("/")
    page.keyboard.type("EMIT  200 1")
    assert stays(page) == ["Entered at step 3. Left at step 7, with compression 3."]
    assert page.locator("#chart .found").count() == 1
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    assert title(page) == "The prompt for step 3"
    assert is_on_screen(page.locator("#prompt mark"))
    page.go_back()
    page.get_by_role("link", name="compression 3").click()
    assert is_on_screen(page.locator("#replaced mark"))
    page.locator("#query").fill("")
    assert page.locator("mark, #chart .found").count() == 0


def test_a_text_that_was_clipped_away_is_found_in_the_original(eventful, visit):
    page = visit(eventful[1])
    page.locator("#query").fill(filler(9000, 0)[9000:9200].replace("\n", " "))
    assert stays(page) == ["In no prompt: it was clipped. See it"]
    page.get_by_role("link", name="See it").click()
    assert is_on_screen(page.locator("#sequel mark"))


@pytest.mark.parametrize("text", ['print("a") b', r"(\"a\")\nb"])
def test_minis_json_is_searched_as_it_reads_and_as_it_was_sent(tmp_path, visit, text):
    run = synthetic(tmp_path, 2)
    run.history[2]["content"] = r'{"returncode": 0, "output": "print(\"a\")\nb"}'
    page = visit(written(run, tmp_path))
    page.locator("#query").fill(text)
    page.get_by_role("link", name="step 2").click()
    assert page.locator("#prompt mark").text_content().split() == text.split()


def test_the_tools_are_searched(tmp_path, visit):
    run = replace(synthetic(tmp_path, 2), tools=[{"function": {"name": "look", "description": "A needle."}}])
    page = visit(written(run, tmp_path), "#find=needle")
    assert page.locator(".hits b").all_text_contents() == ["tools"]


def test_many_matches_are_all_reachable(tmp_path, visit):
    page = visit(written(synthetic(tmp_path, 110), tmp_path), "#find=emit")
    page.get_by_role("button", name="Show the other 10").click()
    assert page.locator(".hits li").count() == 110


def test_the_browsers_own_search_opens_a_closed_row(tmp_path, visit):
    run = synthetic(tmp_path, 5)
    run.history[2]["content"] += "\nthe needle"
    page = visit(written(run, tmp_path))
    page.wait_for_selector(".row:not([open]) .body:has-text('the needle')", state="attached")
    page.goto(f"{page.url}#:~:text=the%20needle")
    page.wait_for_selector(".row[open] .body:has-text('the needle')")
