"""Properties that hold over any run."""

import json
import logging
from itertools import combinations, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from swemem_plugin import Policy
from swemem_plugin.cli.demo.provider import order_problem
from swemem_plugin.memory.core.events import Budget, Compress, Incident, Offer, Rewrite, StripThinking, Usage
from swemem_plugin.memory.core.journal import Journal, rebuild
from swemem_plugin.memory.core.messages import calls_of, text_of
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.providers.replies import Reply
from swemem_plugin.memory.providers.tokens import count_message, count_tools
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from tests.support.models import Act, as_reply, bash, compress, filler, recall
from tests.support.provider import signature

HEAD = [{"role": "system", "content": "You are a programmer."}, {"role": "user", "content": "The task."}]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}

sizes = st.sampled_from([10, 60, 200, 200, 500, 1500, 9000])
texts = st.builds(filler, sizes, st.integers(0, 3)) | st.text(st.characters(), max_size=30)
outputs = texts | st.just('<memory_summary steps="1-2">') | texts.map(lambda t: [{"type": "text", "text": t}, IMAGE])
numbers = st.integers(0, 12)
work = st.lists(st.tuples(st.builds(bash, texts), outputs), min_size=1, max_size=3)
memory_calls = st.one_of(
    st.builds(compress, numbers, numbers, texts, texts),
    st.builds(lambda first, length: compress(first, first + length), numbers, st.integers(0, 4)),
    st.builds(recall, step_number=numbers),
    st.just(Act("compress", '{"cut')),
)
COMPLAINT = {"role": "user", "content": "No tool calls found in the response."}
turns = st.one_of(work, work, work, memory_calls.map(lambda act: [(act, None)]), texts, st.just(COMPLAINT))


def take_turn(session, prompt, turn):
    reply = {"role": "assistant", **as_reply([act for act, _ in turn])}
    reply["thinking_blocks"] = [{"type": "thinking", "thinking": "Hmm.", "signature": signature(prompt)}]
    results = [
        {"role": "tool", "tool_call_id": call.id, "content": session.answer(call) if output is None else output}
        for call, (_, output) in zip(calls_of(reply), turn, strict=True)
    ]
    session.observe([reply, *results])


def assert_spans_nest(session):
    for old, new in combinations([event for event in session.journal.events if isinstance(event, Compress)], 2):
        assert new.last < old.first or old.last < new.first or new.first <= old.first <= old.last <= new.last


@settings(max_examples=120)
@given(
    script=st.lists(turns, min_size=12, max_size=40),
    mode=st.sampled_from(["tool", "digest"]),
    budget=st.sampled_from([1200, 3000, 8000]),
    ratio=st.sampled_from([0.9, 1.0, 1.15]),
)
def test_any_run_is_valid_within_budget_append_only_and_rebuilds(script, mode, budget, ratio):
    session = Session(Settings(mode=mode, budget=budget), AgentProfile(binds_thinking=True))
    session.observe(HEAD)
    sent, requery = [], []
    for turn in script:
        prompt = session.prompt(requery)
        assert session.prompt(requery) == prompt
        tokens = round(ratio * (count_tools(session.tools) + sum(map(count_message, prompt))))
        assert tokens <= budget
        assert order_problem(prompt) is None
        assert text_of(prompt[1]).startswith("The task.")
        for place, message in enumerate(prompt):
            assert all(block["signature"] == signature(prompt[:place]) for block in message.get("thinking_blocks", ()))
        json.dumps(prompt, ensure_ascii=False).encode()
        sent.append(prompt)
        session.record(Reply(Usage(tokens)))
        requery = []
        if isinstance(turn, str):
            requery = [{"role": "assistant", "content": turn}, {"role": "user", "content": "Try again."}]
        elif turn == COMPLAINT:
            session.observe([turn])
        else:
            take_turn(session, prompt, turn)

    saved = json.loads(json.dumps({"history": session.history, "journal": session.journal.dump()}))
    requests = list(rebuild(saved["history"], Journal.load(saved["journal"])))
    assert [request.messages for request in requests] == sent
    assert not [event for event in session.journal.events if isinstance(event, Budget | Incident)]
    assert_spans_nest(session)
    for before, after in pairwise(requests):
        explained = before.call.requery or any(
            isinstance(edit, Compress | StripThinking | Offer)
            or (isinstance(edit, Rewrite) and edit.index < before.call.at)
            for edit in after.edits
        )
        assert explained or after.messages[: len(before.messages)] == before.messages


def test_a_policy_that_fails_does_not_end_the_run():
    class Broken(Policy):
        def propose(self, context):
            raise ValueError("api_key=sk-secret")

        close = propose

    lines = []
    given = Settings(budget=2000), AgentProfile()
    session = Session(*given, log=lambda *line: lines.append(line), policy=Broken(*given))
    session.observe(HEAD)
    for seed in range(10):
        take_turn(session, session.prompt(), [(bash("cat"), filler(400, seed))])

    session.close()

    assert session.context.size <= 2000
    assert {level for level, line in lines if "Broken.propose failed: ValueError" in line} == {logging.WARNING}
    assert {level for level, line in lines if "(forced)" in line} == {logging.INFO}
    assert "; warnings: 10, logged above" in lines[-1][1]
    assert "sk-secret" not in json.dumps([lines, session.journal.dump()])


def test_a_fault_in_a_users_processor_or_in_a_tool_does_not_end_the_run(monkeypatch):
    def prepare(message):
        return {**message, "content": message["content"].strip()}

    monkeypatch.setattr("swemem_plugin.memory.policies.base.recall", lambda *arguments: 1 / 0)
    session = Session(Settings(budget=2000), AgentProfile(prepare=prepare))
    session.observe(HEAD)
    take_turn(session, session.prompt(), [(bash("cat"), [{"type": "text", "text": filler(9000)}])])
    take_turn(session, session.prompt(), [(recall(step_number=1), None)])

    assert "recall refused" in text_of(session.prompt()[-1])
    assert session.context.size <= 2000
    first, second = (event.text for event in session.journal.events if isinstance(event, Incident))
    assert "AttributeError ('list' object has no attribute 'strip') at test_session.py:" in first
    assert "ZeroDivisionError" in second


def test_steps_that_a_compression_leaves_are_not_taken_for_new_text():
    """One output of base64, which some providers count at thrice our figure, must not cost the next summary."""
    session = Session(Settings(budget=12_000), AgentProfile())
    session.observe(HEAD)
    turns = [(bash("cat"), filler(700, seed)) for seed in range(12)]
    for turn in [turns[0], (bash("base64"), "dense " + filler(300)), *turns[1:], (compress(3, 5), None)]:
        prompt = session.prompt()
        sizes = [count_message(message) * (3 if "dense" in text_of(message) else 1) for message in prompt]
        session.record(Reply(Usage(count_tools(session.tools) + sum(sizes))))
        take_turn(session, prompt, [turn])
    session.prompt()

    assert [event.trigger for event in session.journal.events if isinstance(event, Compress)] == ["agent"]


def test_reasoning_that_we_cannot_see_does_not_cost_a_long_output_its_text():
    session = Session(Settings(budget=16_000), AgentProfile())
    session.observe(HEAD)
    for step, size in enumerate([2000, 2000, 250, 2000, 3500]):
        prompt = session.prompt()
        session.record(Reply(Usage(count_tools(session.tools) + sum(map(count_message, prompt)) + 600 * (step > 2))))
        take_turn(session, prompt, [(bash("cat"), filler(size, step))])

    assert filler(3500, 4) in text_of(session.prompt()[-1])
    assert not session.context.view.summaries()


def test_a_task_that_leaves_a_sliver_of_a_large_budget_raises_it():
    session = Session(Settings(budget=32_768), AgentProfile())
    session.observe([HEAD[0], {"role": "user", "content": " a" * 26_000}])
    session.prompt()
    session.record(Reply(Usage(32_300)))
    take_turn(session, HEAD, [(bash("cat"), filler(1000))])

    assert filler(1000) in text_of(session.prompt()[-1])


def test_a_task_that_the_provider_has_taken_is_never_said_not_to_fit():
    session = Session(Settings(), AgentProfile())
    session.observe([HEAD[0], {"role": "user", "content": filler(2000)}])
    take_turn(session, session.prompt(), [(bash("base64"), filler(100))])
    session.prompt()
    session.recover("overflow")

    assert session.prompt()[1]["content"].startswith(filler(2000))


def test_no_compression_moves_a_digest_onto_the_task():
    session = Session(Settings(budget=4000), AgentProfile())
    session.observe(HEAD)
    take_turn(session, session.prompt(), [(bash("cat"), filler(200))])
    while not session.context.view.summaries():
        take_turn(session, session.prompt(), [(bash("cat"), filler(600, len(session.history)))])
    last = session.context.view.summaries()[0].source.last
    take_turn(session, session.prompt(), [(compress(1, 1, "Read."), None)])

    assert f"end at {last} or later" in text_of(session.prompt()[-1])
    assert session.prompt()[1] == HEAD[1]


def test_a_complaint_after_a_compression_does_not_bring_its_last_step_back():
    session = Session(Settings(budget=4000), AgentProfile())
    session.observe(HEAD)
    for turn in [*((bash("cat"), filler(300, seed)) for seed in range(6)), (compress(2, 6), None)]:
        take_turn(session, session.prompt(), [turn])
    session.observe([COMPLAINT])
    session.prompt()

    assert session.context.view.raw_steps() == [1]


def test_recall_reads_minis_json_outputs_as_lines():
    session = Session(Settings(), AgentProfile())
    session.observe(HEAD)
    output = json.dumps({"returncode": 0, "output": 'a = "x"\nb = 2\nc = "x"\n'})
    take_turn(session, session.prompt(), [(bash("cat"), output)])
    # Qwen's text calls put each value on a line of its own.
    take_turn(session, session.prompt(), [(recall(step_number="\n1\n", page="\n", pattern='\n= "x"\n'), None)])

    assert 'a = "x"\nb = 2\nc = "x"' in text_of(session.prompt()[-1])


def test_a_budget_that_the_window_cuts_is_logged():
    lines = []
    session = Session(Settings(budget=10**7), AgentProfile(window=8192), log=lambda level, line: lines.append(line))
    session.observe(HEAD)
    session.prompt()

    assert lines[0].startswith("budget 6,144 tokens")
    assert lines[1].startswith("the budget of 10,000,000 tokens was cut")
