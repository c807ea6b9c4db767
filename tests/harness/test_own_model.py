"""`background` mode with no summarizer named: the agent's own model continues its cached request."""

import json

import pytest

from swemem_plugin.cli.demo.provider import Rejected
from swemem_plugin.memory.core.events import Compress, Incident, Spend
from swemem_plugin.memory.core.messages import text_of
from swemem_plugin.memory.core.prefix import shared_length
from tests.support.harnesses import STYLES, Outcome, Shell, all_three, harnesses, run_harness
from tests.support.models import Script, as_reply, bash, emit
from tests.support.provider import StrictProvider
from tests.support.second_model import asked, is_for_memory, second_model

TURNS = [emit(700, seed) for seed in range(24)]
BUDGET = 10_000


def play(harness, folder, summarize=second_model, *, background=None, thinking=None, **options):
    """The outcome, with only the agent's requests left in it, and each summary's request beside the one before it."""
    script, shell = Script(TURNS, STYLES[harness]), Shell()
    settings = {"mode": "background", "budget": BUDGET, "background": {"lag": 0, **(background or {})}}
    with StrictProvider(lambda r: summarize(r) if is_for_memory(r) else script(r), thinking=thinking) as server:
        path = run_harness(harness, folder, server.url, settings, shell, **options)
    everything, server.received, summaries = server.received, [], []
    for request in everything:
        if is_for_memory(request):
            summaries.append((server.received[-1], request))
        else:
            server.received.append(request)
    return Outcome(path, server, shell.commands), summaries


def options_of(request):
    return {key: value for key, value in request.body.items() if key not in ("messages", "input")}


@harnesses()
def test_the_request_extends_the_cached_one_with_the_same_tools_and_options(harness, tmp_path):
    outcome, summaries = play(harness, tmp_path)

    assert outcome.finished
    assert {event.trigger for event in outcome.events(Compress)} == {"background"}
    assert len(outcome.events(Spend)) == len(summaries) > 1
    for cached, request in summaries:
        assert shared_length(cached.messages, request.messages) == len(cached.messages)
        assert options_of(request) == options_of(cached)
        assert cached.tokens > 0.9 * request.tokens
    assert "Findings: gist" in outcome.last_prompt
    assert "clipped: recall step 1 " in outcome.last_prompt
    assert max(request.tokens for request in outcome.provider.received) <= BUDGET
    outcome.assert_rebuilds()


@all_three
@pytest.mark.parametrize("thinking", [{"type": "adaptive"}, {"type": "enabled", "budget_tokens": 4_000}])
def test_claude_keeps_its_thinking_and_its_cache_marks(harness, thinking, tmp_path):
    if harness == "sweagent" and not hasattr(pytest.importorskip("sweagent.types").StepOutput(), "thinking_blocks"):
        pytest.skip("this SWE-agent sends no thinking blocks")
    kind, model = ("bound", "opus-5-6") if thinking["type"] == "adaptive" else ("manual", "sonnet-4-5")
    options = {"model": f"anthropic/claude-{model}", "options": {"thinking": thinking}}
    outcome, summaries = play(harness, tmp_path, thinking=kind, **options)

    assert {event.trigger for event in outcome.events(Compress)} == {"background"}
    assert not [request.rejected for request in outcome.provider.received if request.rejected]
    for cached, request in summaries:
        assert options_of(request) == options_of(cached)
        assert json.dumps(request.body).count("cache_control") == json.dumps(cached.body).count("cache_control") > 0


def test_the_users_instructions_are_added(tmp_path):
    _, summaries = play("python", tmp_path, background={"instructions": "List {{ every }} ticket."})

    assert {asked(request).splitlines()[-1] for _, request in summaries} == {"List {{ every }} ticket."}


def test_a_model_that_acts_instead_is_next_denied_its_tools(tmp_path):
    def summarize(request):
        return second_model(request) if request.body.get("tool_choice") == "none" else as_reply(bash("rm -r src"))

    outcome, _ = play("python", tmp_path, summarize)

    assert "rm -r src" not in outcome.commands
    assert "the agent's next move" in outcome.events(Incident)[0].text
    assert "background" in {event.trigger for event in outcome.events(Compress)}


def test_a_server_that_refuses_a_user_after_a_result_is_asked_in_a_result(tmp_path):
    def summarize(request):
        if request.messages[-1]["role"] == "user":
            raise Rejected("Unexpected role 'user' after role 'tool'.")
        return second_model(request)

    outcome, _ = play("python", tmp_path, summarize, model="openai/gpt-loopback")

    assert len(outcome.events(Incident)) == 1
    assert "background" in {event.trigger for event in outcome.events(Compress)}


@pytest.mark.parametrize(
    "answer",
    [
        {"content": "I'm sorry, but I can't help with that."},
        {"content": None, "refusal": "No."},
        {"content": "Findings: the cause is", "finish_reason": "content_filter"},
    ],
)
def test_a_refusal_is_no_summary(answer, tmp_path):
    outcome, _ = play("python", tmp_path, lambda request: answer)

    assert outcome.finished
    assert {event.trigger for event in outcome.events(Compress)} == {"forced"}
    assert "a refusal, or a filtered text" in outcome.events(Incident)[0].text
    assert "sorry" not in "".join(map(text_of, outcome.provider.received[-1].messages))
