import json

import pytest

from swemem_plugin.runs.dataset.quality import Rules
from tests.support.datasets import record, trained
from tests.support.harnesses import harnesses
from tests.support.models import Act, as_reply, bash, compress, emit, filler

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
        ([Act("recall", {})], {"invalid": 1}),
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
