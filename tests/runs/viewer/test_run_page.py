import re
from dataclasses import replace

import pytest

from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.messages import full_text
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.readers import read_file
from swemem_plugin.runs.replay.playback import replayed
from swemem_plugin.runs.viewer.run_page import write_run_page
from tests.runs.formats.test_shortening import STEPS, asks_for_summary, managed, small_window  # noqa: F401
from tests.support.bench import swemem
from tests.support.harnesses import harnesses, play
from tests.support.models import as_reply, bash, compress, emit, filler
from tests.support.saved_arms import save_run

MARKUP = '</script><img src=x onerror="alert(1)"><!--<script>{{ 7 * 7 }}&amp;'
SHOWN_MESSAGES = """() => {
    [...document.querySelectorAll("#panel button")].forEach((button) => button.click());
    return [...document.querySelectorAll("#prompt .message")].map((message) => [
        message.querySelector(".role").textContent,
        [...message.querySelectorAll(".body:not(.call, .thinking, .attachment)")]
            .map((part) => part.textContent).join("\\n"),
    ]);
}"""


def written(run, folder):
    write_run_page(run, folder / "run.html", overwrite=True)
    return folder / "run.html"


def assert_shows(page, prompts):
    for call, messages in enumerate(prompts, 1):
        page.locator("#slider").evaluate("(slider, call) => { slider.value = call; slider.oninput(); }", call)
        assert page.evaluate(SHOWN_MESSAGES) == [[message["role"], full_text(message)] for message in messages]


def row_names(page, part):
    return page.locator(f"{part} .row > summary > b").all_text_contents()


def synthetic(folder, steps):
    run = read_file(save_run(folder, "task", steps=0))[0]
    history = list(run.history)
    for step in range(steps):
        history += [
            {"role": "assistant", **as_reply(emit(300, step), "text")},
            {"role": "user", "content": filler(300, step)},
        ]
    return replace(run, history=history)


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """Nested and adjacent summaries, parallel calls, a malformed reply, a clip, an overflow and the safety net."""
    turns = [*(emit(200, n) for n in range(3)), {"content": "I forget to act."}, [emit(90), emit(90, 1)], emit(200, 5)]
    turns += [emit(200, 6), compress(4, 4, "Four."), compress(5, 5, "Five."), compress(2, 5, "Two to five.", "Go on.")]
    turns += [emit(9000), *(emit(900, n) for n in range(6))]
    folder = tmp_path_factory.mktemp("eventful")
    outcome = play("mini", folder, turns, {"budget": 8000}, window=5000, tell_window=False)
    return outcome, written(outcome.run, folder)


def test_every_prompt_is_what_the_provider_received(eventful, visit):
    outcome, path = eventful
    assert any(request.rejected for request in outcome.provider.received)
    assert_shows(visit(path), [request.messages for request in outcome.provider.received])


def test_a_summary_stands_beside_what_it_replaced(eventful, visit):
    page = visit(eventful[1])
    page.locator('#chart [data-compression="3"]').click()
    assert page.locator("#summary .body").all_text_contents() == ["Two to five.", "Go on.", "Done exploring."]
    assert row_names(page, "#replaced") == ["Step 2", "Step 3", "Step 4", "Step 5"]
    assert page.locator("#replaced .pill").all_text_contents() == ["earlier summary"] * 2
    left, right = (page.locator(part).bounding_box() for part in ("#replaced", "#summary"))
    assert left["x"] + left["width"] < right["x"]
    page.locator("#replaced summary").first.click()
    assert filler(200, 1) in page.locator("#replaced .body").last.text_content()

    page.get_by_text("See the next prompt").click()
    page.wait_for_selector("#prompt")
    assert row_names(page, "#prompt") == ["tools", "system", "user", "Step 1", "Step 6"]
    assert page.locator("#prompt .pill").all_text_contents() == ["summary of 2-5", "remaining work"]


def test_the_chart_plots_the_providers_counts(eventful, visit):
    outcome, path = eventful
    page = visit(path)
    sent, budget, full = (
        [float(y) for y in re.findall(r" ([-\d.]+)", page.locator(f"#chart .{line}").get_attribute("d"))]
        for line in ("sent", "budget", "full")
    )
    tokens = [request.tokens for request in outcome.provider.received]
    per_pixel = (8000 - tokens[0]) / (sent[0] - budget[0])
    assert [8000 - (y - budget[0]) * per_pixel for y in sent] == pytest.approx(tokens, abs=30)
    assert full == sorted(full, reverse=True)
    assert 8000 - (full[-1] - budget[0]) * per_pixel > 9000 + 6 * 900
    assert budget[-1] > budget[0]
    assert page.locator("#chart .mark").count() == len(outcome.events(Compress))
    assert page.locator("#chart .refused").count() == len(tokens) - len(outcome.provider.answered)
    assert "budget is now" in page.locator(".notes").text_content()


def test_the_keyboard_reaches_every_view(eventful, visit):
    page = visit(eventful[1], "#call=2")

    def tab_to(selector):
        for _ in range(12):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("#slider")
    page.keyboard.press("ArrowRight")
    assert page.locator("#panel h2").text_content() == "The prompt for step 3"
    assert page.locator("#slider").get_attribute("aria-valuetext").startswith("Step 3")
    tab_to("#tab-compression")
    page.keyboard.press("Enter")
    page.wait_for_selector("#summary")
    tab_to("#next")
    page.keyboard.press("Enter")
    page.wait_for_url("**#compression=2")
    tab_to("#replaced summary")
    page.keyboard.press("Enter")
    assert "emit 200 5" in page.locator("#replaced .argument").text_content()


def test_a_long_drag_is_followed_and_can_be_returned_to(eventful, visit):
    page = visit(eventful[1])
    drag = "(slider) => { for (let n = 0; n < 304; n++) { slider.value = 1 + (n % 4); slider.oninput(); } }"
    page.locator("#slider").evaluate(drag)
    assert page.locator("#chooser").input_value() == "4"
    page.wait_for_url("**#call=4")
    page.locator("#tab-compression").click()
    page.wait_for_selector("#summary")
    page.go_back()
    page.wait_for_selector("#prompt")
    assert page.locator("#chooser").input_value() == "4"


@pytest.mark.parametrize("fragment", ["#call=10", "#compression=3", "#call=999", "#nonsense"])
def test_a_narrow_screen_needs_no_sideways_scrolling(eventful, visit, fragment):
    page = visit(eventful[1], fragment, width=340)
    page.evaluate(SHOWN_MESSAGES)
    assert page.locator("#panel .row").count() > 0
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_the_page_follows_the_colour_scheme(eventful, visit):
    pages = [visit(eventful[1], color_scheme=scheme) for scheme in ("light", "dark")]
    light, dark = (
        int(re.search(r"\d+", p.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) for p in pages
    )
    assert dark < 40 < 220 < light


def test_markup_stays_text(tmp_path, visit):
    turns = [bash(MARKUP), emit(300), compress(1, 2, MARKUP, MARKUP), bash(MARKUP)]
    outcome = play("mini", tmp_path, turns, {"budget": 8000}, outputs={MARKUP: MARKUP})
    run = replace(outcome.run, instance_id=f"</title>{MARKUP}", model=MARKUP, exit_status=f"{MARKUP}\ud800")
    page = visit(written(run, tmp_path))
    assert page.locator("h1").text_content() == run.instance_id
    assert page.locator("#summary .summary").text_content() == MARKUP
    assert_shows(page, [request.messages for request in outcome.provider.received])
    assert page.locator("img").count() == 0


def test_requeries_blocks_and_thinking_are_shown(tmp_path, visit):
    session = Session(Settings(budget=20_000), AgentProfile(binds_thinking=False))
    session.observe([{"role": "user", "content": [{"type": "text", "text": "The task."}]}])
    thinking = [{"type": "thinking", "thinking": "Hmm.", "signature": "s"}]
    output = [
        {"type": "text", "text": "A plot:\n"},
        {"type": "image_url", "image_url": {"url": "http://localhost/a.png"}},
    ]
    step = [{"role": "assistant", "content": "Look.", "thinking_blocks": thinking}, {"role": "user", "content": output}]
    prompts = []
    for requery, observed in [([], step), ([], []), ([{"role": "user", "content": "Try again."}], step), ([], [])]:
        prompts.append(session.prompt(requery))
        session.record()
        session.observe(observed)
    page = visit(written(replace(synthetic(tmp_path, 0), history=session.history, journal=session.journal), tmp_path))

    assert_shows(page, prompts)
    assert page.locator("#prompt .thinking").all_text_contents() == ["Hmm."] * 2
    assert page.locator("#prompt .attachment").all_text_contents() == ["image_url"] * 2
    names = ["Step 1: Look.", "Step 2, asked again", "Step 2: Look.", "Step 3, no reply"]
    assert page.locator("#chooser option").all_text_contents() == names


@pytest.mark.parametrize("steps", [0, 1, 6])
def test_a_run_without_the_plugin_opens(tmp_path, visit, steps):
    run = synthetic(tmp_path, steps)
    page = visit(written(run, tmp_path))
    assert_shows(page, [run.history[: 1 + 2 * step] for step in range(steps)])
    assert "made without the plugin" in page.locator("main").inner_text()
    assert not page.locator("#chart .budget, .pill.good").count()


@pytest.mark.parametrize("manager", ["compact", "truncate"])
def test_minis_own_compressions_are_shown(tmp_path, visit, manager):
    outcome = managed("mini", tmp_path, STEPS, context_class=manager)
    page = visit(written(outcome.run, tmp_path))
    [count] = {value for key, value in outcome.saved["info"]["context"].items() if key != "start"}
    assert page.locator("#chart .mark").count() == count > 1
    assert row_names(page, "#replaced")[:2] == ["Step 1", "Step 2"]
    assert_shows(page, [one.messages for one in outcome.provider.received if not asks_for_summary(one)])
    overview = " ".join(swemem("show", outcome.path).stdout.split())
    assert f"Compressions {count} ({manager}: {count})" in overview
    assert ("Memory's tokens" in overview) == (manager == "compact")


@harnesses("sweagent")
def test_outputs_that_sweagent_masked_are_shown_masked(harness, tmp_path, visit):
    processors = [{"type": "last_n_observations", "n": 2}]
    outcome = play(harness, tmp_path, STEPS[:6], False, agent={"history_processors": processors})
    assert_shows(visit(written(outcome.run, tmp_path)), [request.messages for request in outcome.provider.received])


@pytest.mark.parametrize("mode", [None, "digest"])
def test_the_page_grows_linearly(tmp_path, mode):
    def size(steps):
        run = synthetic(tmp_path, steps)
        return written(replayed(run, Settings(mode=mode, budget=4000)) if mode else run, tmp_path).stat().st_size

    small, medium, large = map(size, (60, 120, 240))
    assert (large - medium) / (medium - small) == pytest.approx(2, rel=0.1)
