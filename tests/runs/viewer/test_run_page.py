import json
import re
from dataclasses import replace

import pytest

from swemem_plugin.memory.core.events import Compress, Rewrite, Usage
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.providers.tokens import count_message
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.replay.playback import replayed
from tests.runs.formats.test_shortening import STEPS, asks_for_summary, managed, small_window  # noqa: F401
from tests.support.bench import swemem
from tests.support.harnesses import harnesses, play
from tests.support.models import Act, bash, compress, emit, filler
from tests.support.pages import assert_shows, row_names, synthetic, written
from tests.support.saved_arms import save_run

MARKUP = '</script><img src=x onerror="alert(1)"><!--<script>{{ 7 * 7 }}&amp;'


def test_every_prompt_is_what_the_provider_received(eventful, visit):
    outcome, path = eventful
    assert any(request.rejected for request in outcome.provider.received)
    assert_shows(visit(path), [request.messages for request in outcome.provider.received])


def test_a_summary_stands_beside_what_it_replaced(eventful, visit):
    page = visit(eventful[1])
    page.locator('#chart [data-compression="3"]').click()
    summary, note, analysis = page.locator("#summary .body").all_text_contents()
    assert (summary, analysis) == ('<memory_summary steps="2-5">Two to five.</memory_summary>', "Done exploring.")
    assert note == '<remaining_work after_step="6">Go on.</remaining_work>'
    assert row_names(page, "#replaced") == ["Step 2", "Step 3", "Step 4", "Step 5"]
    assert page.locator("#replaced .pill").all_text_contents() == ["earlier summary"] * 2
    left, right = (page.locator(part).bounding_box() for part in ("#replaced", "#summary"))
    assert left["x"] + left["width"] < right["x"]
    page.locator("#replaced summary").first.click()
    page.wait_for_selector("#replaced .body")
    assert filler(200, 1) in page.locator("#replaced .row").first.text_content()

    page.get_by_text("See the next prompt").click()
    page.wait_for_selector("#prompt")
    assert row_names(page, "#prompt") == ["tools", "system", "user", "Step 1", "Step 6"]
    assert page.locator("#prompt .pill").all_text_contents()[-2:] == ["summary of 2-5", "remaining work"]


EDIT = "cat > parser.py <<'EOF'\nrows = []\nEOF\nsed -i 's/old_name/new_name/' lexer.py"


def test_a_compression_shows_every_text_that_it_added_under_its_name(tmp_path, visit):
    keeping = Act("compress", compress(3, 4, "Three and four.", "Go on.").arguments | {"keep": ["4"]})
    turns = [bash("cat lexer.py"), bash(EDIT), emit(900), bash("cat notes"), emit(9), keeping]
    turns += [emit(900, n) for n in range(9)]
    outputs = {"cat lexer.py": "old_name = 1\n", "cat notes": "Mind the BOM.\n"}
    outcome = play("mini", tmp_path, turns, {"budget": 8000, "workspace": "history"}, outputs=outputs)
    first, second, *_ = outcome.events(Compress)
    page = visit(written(outcome.run, tmp_path))

    texts = [first.summary, first.changes, first.kept, first.note, first.analysis]
    assert page.locator("#summary .body").all_text_contents() == texts
    assert page.locator("#summary :is(del, ins)").all_text_contents() == ["-old_name = 1\n", "+new_name = 1\n"]
    page.get_by_text("See the next prompt").click()
    names = ["summary of 3-4", "kept output", "workspace's changes", "remaining work"]
    assert page.locator("#prompt summary .pill").all_text_contents()[-4:] == names

    page = visit(tmp_path / "run.html", "#compression=2")
    assert page.locator("#summary .body").all_text_contents() == [second.earlier_plan, second.summary, second.changes]
    page.get_by_text("See the next prompt").click()
    assert "earlier plan" in page.locator("#prompt summary .pill").all_text_contents()
    assert_shows(page, [request.messages for request in outcome.provider.received])


def test_our_tools_and_guidance_appear_when_they_were_first_sent(tmp_path, visit):
    outcome = play("mini", tmp_path, [emit(900, n) for n in range(6)], {"mode": "digest", "budget": 4000})
    path, received = written(outcome.run, tmp_path), outcome.provider.received
    pages = [visit(path, f"#call={call}") for call in (1, len(received))]
    assert [page.locator("#prompt summary code").first.text_content() for page in pages] == ["bash", "bash, recall"]
    assert [page.locator("#prompt .pill", has_text="guidance").count() for page in pages] == [0, 1]
    assert_shows(pages[0], [request.messages for request in received])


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


def test_markup_stays_text(tmp_path, visit):
    turns = [bash(MARKUP), emit(300), compress(1, 2, MARKUP, MARKUP), bash(MARKUP)]
    outcome = play("mini", tmp_path, turns, {"budget": 8000}, outputs={MARKUP: MARKUP})
    run = replace(outcome.run, instance_id=f"</title>{MARKUP}", model=MARKUP, exit_status=f"{MARKUP}\ud800")
    page = visit(written(run, tmp_path))
    assert page.locator("h1").text_content() == run.instance_id
    assert MARKUP in page.locator("#summary .summary").text_content()
    page.locator("#query").fill(MARKUP)
    assert set(page.locator(".hits mark").all_text_contents()) == {MARKUP}
    assert page.locator("img").count() == 0
    assert_shows(page, [request.messages for request in outcome.provider.received])
    assert page.locator("img").count() == 0


def test_a_clipped_step_is_shown_as_sent_with_the_original_a_click_away(eventful, visit):
    outcome, path = eventful
    [clip] = [event for event in outcome.events(Rewrite) if outcome.run.history[event.index]["role"] == "tool"][:1]
    number = next(n for n, one in enumerate(outcome.events(Compress), 1) if one.first <= 7 <= one.last)
    for fragment in ("#step=7", "#step=8", f"#compression={number}"):
        message = visit(path, f"{fragment}&at={clip.index}").locator(f".message[data-place='{clip.index}']")
        assert "middle clipped" in message.inner_text()
        assert message.locator(".pill").all_text_contents() == ["clipped"]
        message.get_by_role("button", name="Original").click()
        assert filler(9000, 0) in message.text_content()
        assert "middle clipped" not in message.inner_text()


def test_the_last_steps_output_and_the_submission_are_shown(tmp_path, visit):
    page = visit(written(replace(synthetic(tmp_path, 3), submission="diff --git"), tmp_path))
    assert page.locator("#sequel .body").all_text_contents()[1:] == [filler(300, 2), "diff --git"]
    assert page.locator("#sequel .pill").all_text_contents() == ["in no prompt"]


@pytest.mark.parametrize("clipped", [False, True])
def test_minis_json_is_readable_with_its_exact_text_a_click_away(tmp_path, visit, clipped):
    output = 'a = {"output": "\\n"}\n\t<é😀>\x1b[0m\r\nend"}'
    exact = json.dumps({"returncode": 1, "output": output}, indent=2)
    expected = output.replace("\x1b", "\\u001b").replace("\r", "")
    if clipped:
        exact, expected = (text.replace("<", "\n[...]\n") for text in (exact, expected))
    run = synthetic(tmp_path, 1)
    page = visit(written(replace(run, history=[*run.history[:2], {"role": "user", "content": exact}]), tmp_path))
    shown = page.locator("#sequel .message").last.locator(".body")
    assert shown.all_text_contents() == ["1", expected]
    page.get_by_role("button", name="Exact JSON").click()
    assert shown.all_text_contents() == [exact]


@pytest.mark.parametrize("model", ["openai/scripted", "openai/gpt-4o"])
def test_only_a_scripted_run_is_labelled(tmp_path, visit, model):
    path = save_run(tmp_path, "task", model=model)
    texts = [swemem(command, path).stdout for command in ("show", "report")]
    for command in ("show", "report"):
        swemem(command, path, "--html", page := tmp_path / f"{command}.html")
        texts.append(visit(page).locator("main").inner_text())
    assert ["Scripted:" in text for text in texts] == [model == "openai/scripted"] * 4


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


def test_a_demonstration_is_one_named_row(tmp_path, visit):
    run = replace(synthetic(tmp_path, 3), head=5, demos=frozenset(range(1, 5)))
    page = visit(written(run, tmp_path))
    assert row_names(page, "#prompt") == ["user", "demonstration"]
    assert_shows(page, [run.history[:5]])


@pytest.mark.parametrize("unsaved", [0, 20_000])
def test_tokens_that_the_file_lacks_are_named_and_swell_no_step(unsaved, tmp_path, visit):
    run = synthetic(tmp_path, 3)
    sizes = list(map(count_message, run.history))
    usages = {at: Usage(prompt_tokens=unsaved + sum(sizes[:at])) for at in run.replies}
    page = visit(written(replace(run, reply_usage=usages), tmp_path))
    assert ("Not in the file20,000" in page.locator(".figures").text_content()) == bool(unsaved)
    assert page.locator("#prompt summary .muted").last.text_content() == str(sum(sizes[3:5]))
