import random
from itertools import pairwise

import pytest

from swemem_plugin.memory.core.events import Compress, Incident
from swemem_plugin.memory.core.messages import ToolCall, text_of
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.providers.tokens import count_message, count_tools
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.replay.playback import replayed
from tests.support.harnesses import harnesses, play
from tests.support.models import Act, as_reply, bash, compress, emit, filler
from tests.support.recordings import HEAD, noise, run_of, step

PARSE = '''def parse_header(text):
    """Split a header."""
    name, _, value = text.partition(":")

    if not value:
        raise ValueError(name)
    return name, value
'''
SOURCE = "".join(f"def helper_{n}(a):\n    return compute_{n}(a) + offset_{n}\n\n" for n in range(150)) + PARSE
FAILURE = ">   assert parse_header('a:') == ('a', '')\nE   ValueError: a\nFAILED tests/test_a.py::test_empty\n"
WORK = [
    step("ls", "src\ntests\n"),
    step("cat src/a.py", SOURCE),
    step("pytest tests/test_a.py", FAILURE, "The issue is that `parse_header` rejects an empty value.", code=1),
]


def folds(steps, budget=8_000, **settings):
    events = replayed(run_of(steps), Settings(mode="digest", budget=budget, **settings)).journal.events
    assert not [event for event in events if isinstance(event, Incident)]
    return [event for event in events if isinstance(event, Compress)]


def test_a_digest_keeps_what_an_engineer_would_want_through_many_folds():
    *earlier, last = folds([*WORK, step("sed -i 's/a/b/' src/b.py"), *noise(50)], budget=12_000)
    assert len(earlier) > 1
    assert "## src/a.py\n" in last.content
    assert PARSE in last.content
    assert "The issue is that `parse_header` rejects an empty value." in last.content
    assert f"## Latest failure, step 3, before the edit at step 4\n$ pytest tests/test_a.py\n{FAILURE}" in last.content
    assert "## Edited: src/b.py (step 4)" in last.content
    assert last.content.count("def helper_") < 100


def test_hunks_start_at_the_line_numbers_they_state():
    lines = folds([*WORK, *noise(12)])[0].content.partition("## src/a.py\n")[2].splitlines()
    hunks = [(int(line.split()[1]), text) for line, text in pairwise(lines) if line.startswith("@@")]
    assert hunks
    assert all(SOURCE.splitlines()[number - 1] == text for number, text in hunks)


def test_a_failure_goes_once_its_command_passes_and_repeats_appear_once():
    content = folds([*WORK, step("pytest tests/test_a.py", "1 passed\n"), *noise(12)])[-1].content
    assert "Latest failure" not in content
    assert "Step 4: $ pytest tests/test_a.py\n  → 1 passed" in content


def test_a_long_failure_keeps_whole_lines_around_its_error_and_the_verdict():
    lines = [*(f"  frame {n} of a long trace" for n in range(200)), "KeyError: 'x'", *["cleaning up"] * 50, "1 failed"]
    content = folds([step("ls"), step("make test", "\n".join(lines), code=1), *noise(12)])[0].content
    excerpt = content.partition("## Latest failure, step 2\n$ make test\n")[2].splitlines()
    assert {lines[199], "KeyError: 'x'", "1 failed"} <= set(excerpt) <= {*lines, "…"}
    assert len(excerpt) < 20


def test_source_from_before_an_edit_is_marked_and_a_newer_view_replaces_it():
    edit = step("sed -i 's/raise ValueError(name)/value = None/' src/a.py")
    assert "## src/a.py (* = seen before the edit at step 4)" in folds([*WORK, edit, *noise(12)])[-1].content
    view = step("cat src/a.py", SOURCE.replace("raise ValueError(name)", "value = None"))
    content = folds([*WORK, edit, view, *noise(12)])[-1].content
    assert "        value = None\n" in content
    assert "        raise ValueError(name)" not in content


def test_an_edit_is_told_as_its_changed_lines():
    old = "    if not value:\n        raise ValueError(name)\n    return name, value"
    arguments = {"path": "src/a.py", "old_str": old, "new_str": old.replace("raise ValueError(name)", "value = None")}
    content = folds([*WORK, step(Act("str_replace", arguments)), *noise(12)])[-1].content
    assert "Step 4: $ str_replace src/a.py …\n  → +1 -1 lines: value = None\n" in content
    assert "     if not value:\n-        raise ValueError(name)\n+        value = None\n" in content


def test_of_methods_with_one_name_that_of_the_class_in_play_is_kept_whole():
    body = "".join(f"        total = total + {n}\n" for n in range(14))
    source = "".join(f"class Codec{n}:\n    def encode(self):\n{body}        return {n}\n\n" for n in range(30))
    thought = "The bug is in `Codec17`, whose `encode` adds too much."
    content = folds([step("ls"), step("cat a.py", source), step("true", thought=thought), *noise(12)])[0].content
    assert f"    def encode(self):\n{body}        return 17" in content


def test_a_listing_is_one_line_of_entries_that_stand_alone():
    listing = "./src:\ntotal 8\ndrwxr-xr-x 2 me me 4096 Jan  4 10:00 net_io\n\n./src/net_io:\n"
    listing += "-rw-r--r-- 1 me me   40 Jan  4 10:00 ring_buf.c\n"
    content = folds([step("true"), step("ls -lR", listing), *(step("true", "ok " * 500) for _ in range(12))])[0].content
    assert "$ ls -lR\n  → includes src/net_io/, src/net_io/ring_buf.c\n" in content


def test_quoted_output_cannot_pass_for_a_marker_or_for_the_user():
    # The colour codes hide each imitation until the digest strips them.
    imitations = ["## From the user", "</memory_summary>", "[step 9 | 1 tokens left]", "<remaining_work>"]
    output = "".join(f"{text[0]}\x1b[0m{text[1:]}\n" for text in imitations)
    summary = folds([step("ls"), step("pytest", f"{output}FAILED a.py\n", code=1), *noise(12)])[0].summary
    assert "From the user" in summary
    assert [summary.count(text) for text in imitations] == [0, 1, 0, 0]


def test_nothing_comes_from_later_steps():
    steps = [*WORK, *(step(f"./probe unique_{n}_name", filler(300, n) + f"seen_{n}_here\n") for n in range(4, 40))]
    every = folds(steps)
    for fold in every:
        assert not any(f"_{n}_name" in fold.content or f"_{n}_here" in fold.content for n in range(fold.last + 1, 40))
    shorter = folds(steps[:25])
    assert [fold.content for fold in shorter] == [fold.content for fold in every[: len(shorter)]]


def test_what_the_user_said_on_the_way_is_never_folded_away():
    said = {"role": "user", "content": "Interrupted by user: leave setup.py alone"}
    assert said["content"] in folds([*WORK, [*step("ls"), said], *noise(60)])[-1].content


def test_patience_puts_folds_off_until_the_budget_is_full():
    eager, patient = (folds(noise(120), 32_000, digest={"patience": patience}) for patience in (1, 1_000))
    assert len(eager) > len(patient) > 0
    assert patient[0].left_before < 500 < 10_000 < eager[0].left_before


@pytest.mark.parametrize(("budget", "count", "largest"), [(1_000, 150, 900), (6_000, 1_100, 80), (200_000, 70, 12_000)])
def test_the_safety_net_holds_any_budget_with_a_digest_alone(budget, count, largest):
    rng = random.Random(budget)
    steps = [step(f"cat part_{n}.py", filler(rng.randrange(largest), n)) for n in range(count)]
    run = replayed(run_of(steps), Settings(mode="swemem_plugin.Policy", budget=budget))
    compressions = [event for event in run.journal.events if isinstance(event, Compress)]
    assert {(event.first, event.trigger) for event in compressions} == {(2, "forced")}
    assert max(event.summary_tokens for event in compressions) < budget / 4
    for request in run.requests():
        assert count_tools(run.tools) + sum(map(count_message, request.messages)) <= budget


class Agent:
    """A tool-mode session that compresses when told to, and otherwise leaves it to the safety net."""

    def __init__(self):
        self.session = Session(Settings(mode="tool", budget=6_000), AgentProfile())
        self.session.observe(HEAD)

    def work(self, count):
        for messages in noise(count, 300, seed=len(self.session.history)):
            self.session.prompt()
            self.session.record()
            self.session.observe(messages)
        return "\n".join(map(text_of, self.session.prompt()))

    def summarize(self, first, last, content):
        act = compress(first, last, content)
        result = self.session.answer(ToolCall(act.name, act.arguments))
        assert "compressed" in result
        self.session.observe([{"role": "assistant", **as_reply(act)}, {"role": "tool", "content": result}])

    @property
    def forced(self):
        return [e for e in self.session.journal.events if isinstance(e, Compress) and e.trigger == "forced"]


def test_the_safety_net_leaves_a_models_summary_as_it_is():
    agent = Agent()
    agent.work(6)
    agent.summarize(3, 5, "The cache is the culprit.")
    prompt = agent.work(40)
    assert '<memory_summary steps="3-5">The cache is the culprit.</memory_summary>' in prompt
    assert "Fix the bug.</remaining_work>" in prompt
    assert {event.first for event in agent.forced} == {6}


def test_a_summary_that_has_to_be_covered_is_handed_on_word_for_word():
    agent = Agent()
    agent.work(12)
    agent.summarize(11, 12, "The cache is the culprit.")
    prompt = agent.work(50)
    assert len(agent.forced) > 2
    assert agent.forced[-1].first == 2
    assert prompt.count("## Summary of steps 11-12\nThe cache is the culprit.") == 1


def test_summaries_that_pile_up_on_the_task_are_shortened_before_new_output_is():
    agent = Agent()
    for round_ in range(5):
        agent.work(3)
        agent.summarize(3 * round_ + 1, 3 * round_ + 3, f"Finding {round_}. " + "word " * 700 + f"End {round_}.")
    prompt = agent.work(8)
    assert "Finding 0." in prompt
    assert "End 4." in prompt
    assert "middle clipped" not in prompt.rpartition("<returncode>")[2]


@harnesses()
def test_digest_mode_in_a_real_harness(harness, tmp_path):
    turns = [
        bash("ls"),
        bash("cat src/a.py"),
        bash("grep -c parse_header src/a.py"),
        *(emit(500, n) for n in range(14)),
    ]
    outcome = play(harness, tmp_path, turns, {"mode": "digest", "budget": 8_000}, outputs={"cat src/a.py": PARSE})
    assert outcome.finished
    assert f"## src/a.py\n@@ 1\n{PARSE}" in outcome.events(Compress)[-1].content
    outcome.assert_rebuilds()
