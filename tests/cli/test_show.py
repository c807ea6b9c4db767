import json

import pytest

from swemem_plugin import SwememError
from swemem_plugin.runs.viewer.parts import parts_of
from tests.support.bench import swemem
from tests.support.harnesses import AGENT_KEY, both_harnesses, essence, harnesses, play
from tests.support.models import bash, compress, emit
from tests.support.pages import save_rows
from tests.support.saved_arms import save, save_rollout, save_run

TURNS = [emit(200, 1), emit(200, 2), emit(200, 3), compress(1, 2, "Nothing in the first two."), emit(20)]


def prompt(path, *options):
    return json.loads(swemem("show", path, "--json", *options).stdout)


@harnesses()
def test_each_step_and_call_is_what_the_provider_received(harness, tmp_path):
    outcome = play(harness, tmp_path, TURNS, {"budget": 8000})
    received = outcome.provider.received

    for call, request in enumerate(received, 1):
        shown = prompt(outcome.path, "--call", call)
        assert essence(shown["messages"]) == essence(request.messages)
        assert [t["function"]["name"] for t in shown["tools"]] == [t["function"]["name"] for t in request.tools]
    for step, call in {1: 1, 3: 3, 4: 5, 5: 6}.items():
        assert prompt(outcome.path, "--step", step) == prompt(outcome.path, "--call", call)
    result = swemem("show", outcome.path, "--step", 4)
    assert '<memory_summary steps="1-2">Nothing in the first two.</memory_summary>' in result.stdout
    assert "emit 200 1" not in result.stdout
    assert "has its saved hash" in result.stderr
    assert "Other calls for this step: --call 4." in result.stderr


def test_a_prompt_has_the_tools_that_were_sent_with_it(tmp_path):
    outcome = play("mini", tmp_path, [emit(900, n) for n in range(6)], {"mode": "digest", "budget": 4000})
    first, *_, last = received = outcome.provider.received
    assert (len(first.tools), len(last.tools)) == (1, 2)
    assert [prompt(outcome.path, "--call", n)["tools"] for n in (1, len(received))] == [first.tools, last.tools]
    assert ['"recall"' in swemem("show", outcome.path, "--call", n).stdout for n in (1, len(received))] == [False, True]


@both_harnesses
def test_the_overview_lists_the_compressions(harness, tmp_path):
    outcome = play(harness, tmp_path, TURNS, {"budget": 8000})
    text = " ".join(swemem("show", tmp_path).stdout.split())
    assert "Steps 5 (6 model calls)" in text
    assert f"Largest prompt {max(request.tokens for request in outcome.provider.received):,} (budget 8,000)" in text
    assert "3 1-2 agent, proactive" in text


@harnesses("sweagent")
def test_a_requeried_step_shows_the_call_that_was_kept(harness, tmp_path):
    outcome = play(harness, tmp_path, [emit(20), {"content": "I forget to act."}, emit(20)], {"budget": 8000})
    assert essence(prompt(outcome.path, "--step", 2)["messages"]) == essence(outcome.provider.received[2].messages)
    verdict = swemem("show", outcome.path, "--step", 2).stderr
    assert "It is a requery" in verdict
    assert "--call 2" in verdict


@harnesses("mini", "sweagent", "sweagent-thought")
def test_the_full_history_is_what_the_stock_harness_sends_malformed_replies_and_all(harness, tmp_path):
    turns = [{"content": "I forget to act."}, emit(20), {"content": "Again."}, {"content": "And again."}, emit(20)]
    stock, ours = (
        sum(request.tokens for request in play(harness, tmp_path, turns, settings).provider.received)
        for settings in (False, {"budget": 8000})
    )
    text = " ".join(swemem("show", tmp_path).stdout.split())
    assert f"Prompt tokens {ours:,} ({ours - stock:,} more than without the plugin)" in text


@harnesses("sweagent")
def test_a_run_under_a_history_processor_says_what_was_really_sent(harness, tmp_path):
    outcome = play(harness, tmp_path, TURNS[:3], False, agent={"history_processors": [{"type": "closed_window"}]})
    text = " ".join(swemem("show", tmp_path).stdout.split())
    assert f"The harness counted {outcome.run.usage.prompt_tokens:,} prompt tokens" in text


def test_a_refused_call_is_kept_apart_from_its_step(tmp_path):
    outcome = play("mini", tmp_path, [emit(900, n) for n in range(6)], {"budget": 8000}, window=4000, tell_window=False)
    refused = next(n for n, request in enumerate(outcome.provider.received, 1) if request.rejected)
    assert "The provider refused it (overflow)" in swemem("show", outcome.path, "--call", refused).stderr
    assert "refused" not in swemem("show", outcome.path, "--step", refused).stderr
    assert f"At call {refused}: budget is now" in swemem("show", outcome.path).stdout


def test_the_overview_counts_shortened_messages(tmp_path):
    path = play("mini", tmp_path, [emit(20), emit(9000), emit(20)], {"budget": 8000}).path
    assert "Messages shortened 1 " in " ".join(swemem("show", path).stdout.split())


def test_a_changed_history_is_refused(tmp_path):
    path = play("mini", tmp_path, TURNS, {"budget": 8000}).path
    path.write_text(path.read_text().replace("You are a programmer.", "You are a poet."))
    for options in ([], ["--step", 1], ["--html", tmp_path / "run.html"]):
        with pytest.raises(SwememError, match="does not have its saved hash"):
            swemem("show", path, *options)
    assert not (tmp_path / "run.html").exists()


@both_harnesses
def test_a_stock_run_opens_and_claims_no_check(harness, tmp_path):
    outcome = play(harness, tmp_path, [bash("colours")], False, outputs={"colours": "\x1b[31m[bold]red"})
    assert essence(prompt(outcome.path, "--step", 2)["messages"]) == essence(outcome.provider.received[1].messages)
    result = swemem("show", outcome.path, "--step", 2)
    assert "[31m[bold]red" in result.stdout
    assert "\x1b" not in result.stdout
    assert "without the plugin" in result.stderr
    swemem("show", outcome.path, "--html", tmp_path / "run.html")
    assert AGENT_KEY not in (tmp_path / "run.html").read_text()


def test_the_submitted_attempt_is_the_default(tmp_path):
    attempts = [
        {"history": [{"role": "user", "content": f"try {n}"}, {"role": "assistant", "content": "ls"}]} for n in range(3)
    ]
    path = save(tmp_path / "task.traj", {"attempts": attempts, "info": {"best_attempt_idx": 1}})
    assert prompt(path, "--step", 1)["messages"][0]["content"] == "try 1"
    assert prompt(path, "--step", 1, "--attempt", 0)["messages"][0]["content"] == "try 0"
    with pytest.raises(SwememError, match="attempts 0 to 2"):
        swemem("show", path, "--attempt", 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--step", 0], "steps 1 to 2"),
        (["--step", 3], "steps 1 to 2"),
        (["--call", -1], "calls 1 to 2"),
        (["--step", 1, "--call", 1], "only one of"),
        (["--json"], "add --step"),
        (["--attempt", 1], "only one attempt"),
    ],
)
def test_an_impossible_choice_names_the_possible_ones(tmp_path, options, message):
    with pytest.raises(SwememError, match=message):
        swemem("show", save_run(tmp_path, "task"), *options)


def test_a_folder_of_runs_is_not_guessed_at(tmp_path):
    save_run(tmp_path, "one")
    save_run(tmp_path, "two")
    with pytest.raises(SwememError, match="holds several runs"):
        swemem("show", tmp_path)
    assert swemem("show", tmp_path, "--run", "two").stdout.startswith("two")


def test_a_data_sets_run_is_chosen_by_row_or_instance(tmp_path):
    path = save_rows(tmp_path / "runs.jsonl", "yn")
    for which in (2, "task-1"):
        assert prompt(path, "--run", which, "--step", 1)["messages"] == [{"role": "user", "content": "Task 1."}]
    with pytest.raises(SwememError, match="--run ROW"):
        swemem("show", path)
    with pytest.raises(SwememError, match="no readable run"):
        swemem("show", path, "--run", 3)


@pytest.mark.parametrize("command", ["show", "report"])
def test_a_page_overwrites_nothing_unasked(tmp_path, command):
    path, page = save_run(tmp_path, "task"), save(tmp_path / "page.html", "mine")
    with pytest.raises(SwememError, match="--force"):
        swemem(command, path, "--html", page)
    assert page.read_text() == '"mine"'
    swemem(command, path, "--html", page, "--force")
    assert page.read_text().startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("command", "target"),
    [("show", "task-0/task-0.traj.json"), ("report", "task-0/task-0.traj.json"), ("report", "evaluation.json")],
)
def test_a_page_never_overwrites_an_input(tmp_path, command, target):
    save_rollout(folder := tmp_path / "runs", "y")
    before = (folder / target).read_bytes()
    (tmp_path / "link.html").symlink_to(folder / target)
    for page in (folder / target, tmp_path / "link.html"):
        with pytest.raises(SwememError, match="inputs"):
            swemem(command, folder, "--html", page, "--force")
    assert (folder / target).read_bytes() == before


def test_a_run_s_page_never_overwrites_the_folder_s_other_runs(tmp_path):
    save_rollout(tmp_path, "yn")
    with pytest.raises(SwememError, match="inputs"):
        swemem("show", tmp_path, "--run", "task-0", "--html", tmp_path / "task-1/task-1.traj.json", "--force")


def test_a_report_s_pages_never_overwrite_its_runs(tmp_path):
    save_rollout(tmp_path / "runs", "yn")
    arguments = ["report", tmp_path / "runs", "--html", tmp_path / "report.html", "--pages", tmp_path / "pages"]
    swemem(*arguments)
    (page := next((tmp_path / "pages").glob("task-0.*"))).unlink()
    page.symlink_to(tmp_path / "runs/task-1/task-1.traj.json")
    before = page.read_bytes()
    with pytest.raises(SwememError, match="inputs"):
        swemem(*arguments, "--force")
    assert page.read_bytes() == before


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_reasoning_is_shown_under_either_name(field):
    reply = {"role": "assistant", "content": "Look.", field: "Hmm."}
    assert [(part.kind, part.text) for part in parts_of(reply)] == [("thinking", "Hmm."), ("text", "Look.")]
