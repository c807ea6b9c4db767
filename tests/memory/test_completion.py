"""`Memory`, driven by a plain loop over real HTTP."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from swemem_plugin import Memory, SwememError, read_runs
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.messages import calls_of, text_of
from swemem_plugin.memory.providers.models import load_litellm
from tests.support.harnesses import AGENT_KEY, play
from tests.support.loop import BASH, HEAD
from tests.support.models import Script, bash, compress, emit, filler, recall
from tests.support.provider import StrictProvider
from tests.support.second_model import is_for_memory, second_model


def reach(server):
    return {"model": "openai/loopback", "api_base": server.url, "api_key": AGENT_KEY, "tools": [BASH]}


def step(memory, messages, server, output=None, **options):
    reply = memory.completion(messages=messages, **reach(server), **options).choices[0].message
    messages.append(reply)
    text = output or filler(500, len(messages))
    messages += [{"role": "tool", "tool_call_id": call.id, "content": text} for call in reply.tool_calls or ()]
    return reply


def test_the_caller_never_sees_our_calls(tmp_path):
    turns = [emit(1), emit(2), emit(3), compress(1, 2), recall(step_number=1), [recall(step_number=2), emit(4)]]
    memory, messages = Memory(), list(HEAD)
    with StrictProvider(Script(turns)) as server:
        replies = [step(memory, messages, server) for _ in range(5)]
    memory.save(tmp_path / "run.json")

    assert [[call.function.name for call in reply.tool_calls] for reply in replies] == [["bash"]] * 5
    assert [call.name for call in calls_of(server.received[-1].messages[-3])] == ["recall", "bash"]
    assert "Step 2, page 1" in text_of(server.received[-1].messages[-2])
    [run] = read_runs(tmp_path / "run.json")
    assert [list(map(text_of, r.messages)) for r in run.requests()] == [
        list(map(text_of, r.messages)) for r in server.received
    ]
    assert run.history[-1]["role"] == "tool"
    assert AGENT_KEY not in (tmp_path / "run.json").read_text()


@pytest.mark.parametrize("before", [emit(500), {"content": "Shall I run this?\n```bash\nrm setup.py\n```"}])
def test_a_users_words_in_mid_run_outlast_every_fold(before):
    said = "Leave setup.py alone, please."
    memory, messages = Memory({"mode": "digest", "budget": 4_000}), list(HEAD)
    with StrictProvider(Script([*[emit(500)] * 3, before, *[emit(500)] * 26])) as server:
        for number in range(30):
            step(memory, messages, server)
            messages += [{"role": "user", "content": said}] * (number == 3)

    assert "\n".join(map(text_of, server.received[-1].messages)).count(said) == 1
    assert "the user" in "\n".join(map(text_of, server.received[-1].messages)).lower().replace("_", " ")
    assert "swemem" not in json.dumps([request.body for request in server.received])


@pytest.mark.parametrize("mode", ["tool", "digest"])
def test_a_run_taken_up_in_its_middle_is_kept_within_the_budget(mode, tmp_path):
    earlier, memory, messages = Memory(), Memory({"mode": mode, "budget": 4_000}), list(HEAD)
    with StrictProvider(Script([emit(1)] * 15)) as server:
        for one in [earlier] * 12 + [memory] * 3:
            step(one, messages, server)
    memory.save(tmp_path / "run.json")

    assert max(request.tokens for request in server.received[12:]) <= 4_000
    assert [request.step for request in next(iter(read_runs(tmp_path))).requests()] == [13, 14, 15]


def test_an_overflow_is_mended_while_the_caller_handles_a_rate_limit():
    memory, messages = Memory(), list(HEAD)
    with StrictProvider(Script([emit(1)] * 8), 3_000, tell_window=False) as server:
        try:
            raise load_litellm().RateLimitError("Slow down.", "openai", "loopback")
        except load_litellm().RateLimitError:
            for _ in range(8):
                step(memory, messages, server)

    assert len(server.received) > len(server.answered) == 8


def test_outputs_in_a_loop_with_no_tools_are_not_the_users_words(tmp_path):
    outcome = play("python-text", tmp_path, [emit(500, n) for n in range(12)], {"budget": 3_000})

    assert outcome.events(Compress)
    assert "the user" not in outcome.last_prompt.replace("_", " ")


@pytest.mark.parametrize(
    "edit", [lambda m: m.pop(2), lambda m: m[3].update(content="other"), lambda m: m.__delitem__(slice(2, None))]
)
def test_a_history_edited_behind_it_is_refused(edit):
    memory, messages = Memory(), list(HEAD)
    with StrictProvider(Script([emit(1)] * 3)) as server:
        step(memory, messages, server)
        step(memory, messages, server)
        edit(messages)
        with pytest.raises(SwememError, match=r"messages\[[23]\] was changed or removed"):
            step(memory, messages, server)


def test_the_same_history_in_another_form_or_asked_twice_is_served(tmp_path):
    memory, messages = Memory(), list(HEAD)
    with StrictProvider(Script([emit(1)] * 4)) as server:
        step(memory, messages, server)
        memory.completion(messages=messages, **reach(server))
        step(memory, [m if isinstance(m, dict) else m.model_dump() for m in messages], server)
    memory.save(tmp_path / "run.json")

    [run] = read_runs(tmp_path)
    assert [request.reply is not None for request in run.requests()] == [True, False, True]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"stream": True}, "cannot stream"),
        ({"n": 2}, "n must be 1"),
        ({"tools": [{"type": "function", "function": {"name": "recall"}}]}, "named 'recall'"),
    ],
)
def test_what_it_cannot_serve_is_named(options, named):
    with pytest.raises(SwememError, match=named):
        Memory().completion("gpt-4o", HEAD, **options)


@pytest.mark.parametrize("content", [3, {"exit": 0}, ["text"]])
def test_a_result_that_is_no_text_is_named_and_can_be_mended(content):
    memory, messages = Memory(), list(HEAD)
    with StrictProvider(Script([emit(1)])) as server:
        step(memory, messages, server, content)
        with pytest.raises(SwememError, match="content must be a string"):
            step(memory, messages, server)
        messages[-1]["content"] = str(content)
        step(memory, messages, server)

    assert text_of(server.received[-1].messages[-1]).startswith(str(content))


def test_the_callers_own_client_also_carries_a_background_summary():
    from openai import OpenAI

    turns = [lambda request: second_model(request) if is_for_memory(request) else emit(1)] * 20
    messages = list(HEAD)
    settings = {"mode": "background", "budget": 6_000, "background": {"lag": 1}}
    with StrictProvider(Script(turns)) as server, Memory(settings) as memory:
        for _ in range(14):
            step(memory, messages, server, client=OpenAI(base_url=server.url, api_key=AGENT_KEY))

    assert "gist of it all" in "".join(map(text_of, server.received[-1].messages))


def test_a_model_that_only_ever_recalls_is_stopped():
    with StrictProvider(Script([recall(step_number=1)] * 99)) as server, pytest.raises(SwememError, match="in a row"):
        step(Memory(), list(HEAD), server)
    assert len(server.received) == 24


def test_importing_the_package_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import swemem_plugin; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["swemem_plugin"]


def test_the_example_loop_and_the_commands_that_read_its_run(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "plain_loop.py"
    with StrictProvider(Script([*[bash("seq 2500")] * 8, {"content": "Counted."}])) as server:
        env = os.environ | {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": AGENT_KEY}
        command = [sys.executable, example, "openai/loopback", "Count.", "run.json"]
        assert subprocess.check_output(command, cwd=tmp_path, env=env, text=True) == "Counted.\n"
    assert max(request.tokens for request in server.received) <= 32_768

    def swemem(*arguments):
        return subprocess.check_output([Path(sys.executable).with_name("swemem"), *arguments], cwd=tmp_path, text=True)

    (tmp_path / "labels.json").write_text('{"run": 1}')
    assert "<memory_summary" in swemem("show", "run.json", "--step", "9")
    assert json.loads(swemem("replay", "run.json", "--json"))["steps"] == 9
    swemem("export", "run.json", "--out", "rows.jsonl")
    assert "seq 2500" in (tmp_path / "rows.jsonl").read_text()


def test_the_lifetime_of_the_callers_cache_mark_is_kept():
    mark = {"type": "ephemeral", "ttl": "1h"}
    system = {"role": "system", "content": [{"type": "text", "text": "You are a programmer.", "cache_control": mark}]}
    with StrictProvider(Script([])) as server:
        address = {"api_base": server.url.removesuffix("/v1"), "api_key": "x"}
        Memory().completion("anthropic/claude-opus-4-6", [system, HEAD[1]], tools=[BASH], **address)
    body = server.received[0].body

    assert body["system"][-1]["cache_control"] == body["messages"][-1]["content"][-1]["cache_control"] == mark
