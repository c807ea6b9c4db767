import json

import pytest

from swemem_plugin import Memory
from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.runs.dataset.quality import Rules
from tests.support.datasets import read_rows, record, swemem, targets, trained
from tests.support.harnesses import harnesses
from tests.support.loop import BASH, HEAD
from tests.support.models import as_reply, bash, compress, emit, filler, recall
from tests.support.saved_formats import messages_row, write_rows

FILES = {
    f"cat {n}": "".join(f"def part{n}_step_{k}(value): return value + {k}\n" for k in range(25)) for n in range(1, 9)
}
READS = [bash(command) for command in FILES]


def about(*steps):
    return " ".join(f"File {n} defines part{n}_step_1, part{n}_step_2 and others like them." for n in steps)


def masked(folder, turns, rules=None, budget=32_000, **more):
    return trained(record(folder, turns, {"budget": budget}, outputs=FILES, **more).path, rules or Rules())[1].masked


@pytest.mark.parametrize(
    ("call", "rule"),
    [
        (compress(1, 5, about(1, 2, 3, 4, 5)), None),
        (compress(1, 5, about(1, 2) + "".join(list(FILES.values())[:4]) + filler(260)), "low_reduction"),
        (compress(1, 8, "part1_step_1"), "high_reduction"),
        (compress(2, 2, about(2)), "short_range"),
        (compress(1, 4, about(4, 6, 7, 8)), "misaligned"),
        (
            compress(1, 6, "I looked at some of the files in the repository, and read them with care. " * 4),
            "misaligned",
        ),
        (compress(7, 2), "invalid"),
    ],
)
def test_a_poor_compression_is_masked_and_the_run_is_kept(tmp_path, call, rule):
    assert masked(tmp_path, [*READS, call]) == ({rule: 1} if rule else {})


def test_the_papers_upper_bound_is_a_setting(tmp_path):
    turns = [*READS, compress(1, 5, about(1, 2, 3, 4, 5))]
    assert masked(tmp_path, turns, Rules(max_reduction=0.8)) == {"high_reduction": 1}


def test_one_long_step_is_no_short_range(tmp_path):
    assert not masked(tmp_path, [READS[0], emit(3_000), READS[1], compress(2, 2, filler(200))])


def test_steps_keep_their_numbers_after_an_earlier_compression(tmp_path):
    turns = [*READS[:4], compress(1, 3, about(1, 2, 3)), {"content": "No call."}, *READS[4:]]
    assert not masked(tmp_path, [*turns, compress(5, 7, about(5, 6, 7))], Rules(max_foreign=0))


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([READS[0]] * 3, {"repetitive": 2}),
        ([*READS[:2], *READS[:2]], {"repetitive": 1}),
        ([READS[0], bash("edit a"), READS[0], bash("edit b"), READS[0]], {}),
        ([as_reply(READS[0]) | {"content": "Let me think again. " * 200}], {"repetitive": 1}),
        ([as_reply(READS[0]) | {"finish_reason": "length"}], {"truncated": 1}),
    ],
)
def test_replies_of_low_quality(tmp_path, turns, expected):
    assert masked(tmp_path, turns) == expected


@harnesses("mini-text", "sweagent-xml")
def test_a_refused_call_in_text_is_invalid(harness, tmp_path):
    assert masked(tmp_path, [READS[0], compress(7, 2)], harness=harness) == {"invalid": 1}


def test_old_files_keep_their_malformed_replies_as_context(tmp_path):
    said = ["", "I wonder.", "```bash\na\n```\n```bash\nb\n```", "```bash\nls\n```"]
    error = {"role": "user", "content": "Please always provide EXACTLY ONE action in triple backticks."}
    messages = [message for text in said for message in (error, {"role": "assistant", "content": text})]
    (tmp_path / "a.traj.json").write_text(json.dumps({"messages": messages}))
    one, tally = trained(tmp_path, Rules())
    assert tally.masked == {"empty": 1, "invalid": 2}
    assert [(len(segment.messages), list(segment.targets)) for segment in one.segments] == [(8, [7])]


def test_going_on_with_less_than_tau_left_is_masked_only_where_compress_is_offered(tmp_path):
    steps, rules = [emit(100, seed) for seed in range(30)], Rules(tau=0.1)
    one, tally = trained(record(tmp_path / "tool", steps, {"budget": 3_000}).path, rules)
    assert set(tally.masked) == {"ignored_reminder"}
    assert min(decision.left for decision in one.decisions) >= 300
    assert not trained(record(tmp_path / "digest", steps, {"mode": "digest", "budget": 3_000}).path, Rules(tau=1))[
        1
    ].masked


@harnesses("mini", "mini-text")
def test_our_own_export_read_back_trains_the_same_replies(harness, tmp_path):
    turns = [*READS, compress(7, 2), compress(1, 5, about(1, 2, 3, 4, 5))]
    outcome = record(tmp_path, turns, {"budget": 32_000}, outputs=FILES, harness=harness)
    swemem("export", outcome.path, "--unlabelled", "--out", first := tmp_path / "first.jsonl")
    assert "masked" not in swemem("export", first, "--unlabelled", "--out", second := tmp_path / "second.jsonl")
    assert targets(read_rows(second)) == targets(read_rows(first))


def test_a_tool_that_is_offered_later_may_be_called(tmp_path):
    turns = [*(emit(230, seed) for seed in range(16)), recall(step_number=1)]
    assert trained(record(tmp_path, turns, {"mode": "digest", "budget": 3_000}).path)[1].masked == {}


def test_a_loop_s_closing_answer_is_trained(tmp_path):
    with Provider(lambda request: {"content": "It is mended."}) as provider, Memory() as memory:
        memory.completion(model="openai/gpt-4o", api_base=provider.url, api_key="none", messages=HEAD, tools=[BASH])
        memory.save(path := tmp_path / "run.traj.json")
    one, tally = trained(path)
    assert (one.decisions[-1].reply["content"], tally.masked) == ("It is mended.", {})


def test_a_reply_with_no_action_is_invalid_where_the_harness_complained(tmp_path):
    said = [("assistant", "Hm."), ("user", "Please continue."), ("assistant", "It is mended.")]
    row = messages_row()
    row["messages"] += [{"role": role, "content": text} for role, text in said]
    one, tally = trained(write_rows(tmp_path / "rows.jsonl", [row]))
    assert (one.decisions[-1].reply["content"], tally.masked) == ("It is mended.", {"invalid": 1})


@pytest.mark.parametrize(("name", "arguments"), [("bash", "{}"), ("bash", '{"command": "l'), ("zsh", "{}")])
def test_a_call_that_does_not_fit_the_tools_is_invalid(name, arguments, tmp_path):
    reply = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": name, "arguments": arguments}}]}
    rows = [{"messages": [*HEAD, reply, {"role": "assistant", "content": "I give up."}], "tools": [BASH]}]
    assert trained(write_rows(tmp_path / "rows.jsonl", rows))[1].masked == {"invalid": 1}
