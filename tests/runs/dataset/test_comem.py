import re

from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.messages import calls_of, text_of
from swemem_plugin.memory.providers.tokens import count_message
from swemem_plugin.runs.dataset.comem import ExampleSettings, comem_examples, with_summary
from swemem_plugin.runs.dataset.source import Source, Tally
from tests.support.datasets import record
from tests.support.harnesses import harnesses
from tests.support.models import compress, emit
from tests.support.second_model import reach

STEPS = [emit(230, seed) for seed in range(14)]
SUMMARY = "Findings: a literal </memory_summary> and {{ braces }}."


def examples_in(folder, **settings):
    return list(comem_examples(Source([folder], unlabelled=True), ExampleSettings(**settings), Tally()))


def live_comem(folder, harness="mini"):
    with Provider(lambda request: {"content": SUMMARY}) as small:
        paper = {"every": 4, "lag": 4, "reads": "history", "swap": "at_once"}
        settings = {
            "mode": "background",
            "recall": False,
            "workspace": False,
            "summarizer": reach(small),
            "background": paper,
        }
        return record(folder, STEPS, settings, harness=harness), small


def gist(messages):
    """The room left depends on the length of a summary that is not written yet."""
    return [re.sub(r"\d+ tokens left", "", text_of(message)) for message in messages]


@harnesses("mini", "mini-text", "sweagent")
def test_a_plain_run_gives_the_prompts_of_the_live_mode(harness, tmp_path):
    record(tmp_path / "plain", STEPS, harness=harness)
    live, small = live_comem(tmp_path / "live", harness)
    examples = examples_in(tmp_path / "plain")
    assert [example.prompt for example in examples] == [request.messages for request in small.received[:2]]
    for example, steps_taken in zip(examples, (8, 12), strict=True):
        request = live.provider.received[steps_taken]
        assert gist(with_summary(example.agent_messages, SUMMARY)) == gist(request.messages)
        assert STEPS[steps_taken].arguments["command"] in str(example.reference)
        assert example.teacher is None
        assert example.tools == request.body.get("tools", [])


def test_an_action_chosen_from_a_summary_is_no_reference(tmp_path):
    live, _ = live_comem(tmp_path / "live")
    assert [(one.teacher, one.reference) for one in examples_in(live.path)] == [(SUMMARY, None)] * 2

    tool = record(tmp_path / "tool", [*STEPS[:9], compress(1, 4), *STEPS[9:]], {})
    assert tool.events(Compress)
    assert [calls_of(one.reference)[0].arguments for one in examples_in(tool.path)] == [STEPS[8].arguments]


@harnesses("sweagent")
def test_an_action_chosen_from_a_shortened_history_is_no_reference(harness, tmp_path):
    processors = {"history_processors": [{"type": "last_n_observations", "n": 1}]}
    record(tmp_path, [emit(600, seed) for seed in range(20)], harness=harness, agent=processors)
    assert not examples_in(tmp_path)


def test_a_history_past_the_limit_is_a_digest_and_the_steps_since(tmp_path):
    record(tmp_path, [emit(230, seed) for seed in range(40)])
    whole, limited = examples_in(tmp_path), examples_in(tmp_path, max_prompt_tokens=4_000)
    assert [one.reference for one in limited] == [one.reference for one in whole]
    assert limited[0] == whole[0]
    assert max(sum(map(count_message, one.prompt)) for one in limited) <= 4_000
    text = text_of(limited[-1].prompt[-1])
    [last] = re.findall(r'<summary steps="2-(\d+)"', text)
    assert re.findall(r'<step number="(\d+)"', text) == [str(step) for step in range(int(last) + 1, 37)]


def test_a_teachers_history_past_the_limit_is_its_last_summary_and_the_steps_since(tmp_path):
    live_comem(tmp_path)
    first, second = examples_in(tmp_path)
    limit = sum(map(count_message, second.prompt)) - 1
    short, folded = examples_in(tmp_path, max_prompt_tokens=limit)
    assert short == first
    assert '<summary steps="2-4">\nFindings: a literal' in text_of(folded.prompt[-1])
    assert re.findall(r'<step number="(\d+)"', text_of(folded.prompt[-1])) == ["5", "6", "7", "8"]
