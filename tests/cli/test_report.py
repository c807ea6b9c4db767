import json
import shlex
import shutil

import pytest

from swemem_plugin import SwememError
from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.core.events import Spend
from tests.support.bench import swemem
from tests.support.harnesses import AGENT_KEY, both_harnesses, play
from tests.support.models import compress, emit
from tests.support.saved_arms import save, save_bench, save_rollout, save_run


def report(*arguments):
    return json.loads(swemem("report", "--json", *arguments).stdout)


def words(*arguments):
    return " ".join(swemem("report", *arguments).stdout.split())


def test_rates_pair_by_instance_and_leave_out_the_unevaluated(tmp_path):
    save_bench(tmp_path, {"stock": ["ynn?y", "ynny "], "tool": ["yyy??", "nyn??"]}, costs={"tool": 0.5})
    result = report(tmp_path)

    stock, tool = result["arms"]
    assert [stock[key] for key in ("runs", "planned", "resolved", "unresolved", "unevaluated")] == [9, 10, 4, 4, 1]
    assert (stock["rate"]["value"], tool["rate"]["value"]) == pytest.approx((3 / 5, 2 / 3))
    means = {measure: mean["value"] for measure, mean in tool["per_run"].items()}
    assert means | {"steps": 2, "prompt_tokens": 200, "completion_tokens": 20, "cost": 0.5, "seconds": 10} == means
    [pairing] = result["pairings"]
    assert [pairing[key] for key in ("arm", "baseline", "shared", "evaluated")] == ["tool", "stock", 5, 3]
    assert (pairing["gained"], pairing["lost"]) == (["task-1", "task-2"], ["task-0"])
    assert (pairing["difference"]["value"], pairing["cost_ratio"]) == pytest.approx((1 / 3, 0.5))

    text = words(tmp_path)
    assert "stock 9 1 4 of 8 60.0%" in text
    assert "Runs with no verdict: 5." in text
    assert "stock: only 9 of the 10 planned runs are here." in text


def test_a_verdict_needs_the_corrected_p_value(tmp_path):
    save_bench(tmp_path, {"stock": ["nnnnnnnn"], "sure": ["yyyyyyyy"], "close": ["yyyyyynn"], "same": ["nnnnnnnn"]})
    assert [p["corrected_p_value"] for p in report(tmp_path)["pairings"]] == pytest.approx([3 / 128, 2 / 32, 1])
    assert words(tmp_path).count("resolves") == 1
    assert "less" in words(tmp_path, "--baseline", "sure").split()
    with pytest.raises(SwememError, match="The arms are: stock, sure, close, same"):
        report(tmp_path, "--baseline", "none")


def test_an_arm_meets_its_own_models_control_and_no_stranger(tmp_path):
    for name, results in {"a/stock": "yyyy", "a/x": "yyyn", "b/stock": "nnnn", "b/x": "nnny", "c/x": "   yyyy"}.items():
        save_rollout(tmp_path / name, results, model=name[0])
    pairs = [(pairing["arm"], pairing["baseline"]) for pairing in report(tmp_path)["pairings"]]
    assert pairs == [("a/x", "a/stock"), ("b/stock", "a/stock"), ("b/x", "b/stock")]


def test_runs_have_no_rate_until_their_results_are_named(tmp_path):
    save_run(tmp_path / "runs", "task-0")
    results = save(tmp_path / "elsewhere/results.json", {"resolved_ids": ["task-0"], "unresolved_ids": []})
    assert report(tmp_path / "runs")["arms"][0]["rate"] is None
    assert "1 1 - no verdict" in words(tmp_path / "runs")
    assert "%" not in words(tmp_path / "runs").replace("95%", "")
    assert report(tmp_path / "runs", "--labels", results)["arms"][0]["resolved"] == 1


def test_a_bad_file_is_named_and_the_rest_are_counted(tmp_path):
    save_run(tmp_path, "good", exit_status="[red]\x1b[2J")
    bad = save_run(tmp_path, "bad")
    bad.write_text(bad.read_text()[:40])
    text = words(tmp_path)
    assert "1 arm, 1 run " in text
    assert "bad.traj.json: the file is cut off" in text
    assert r"1 [red]\x1b[2J" in text
    with pytest.raises(SwememError, match="None of the files can be read"):
        report(bad)
    shutil.rmtree(tmp_path / "good")
    bad.unlink()
    with pytest.raises(SwememError, match="No runs were found"):
        report(tmp_path)


def test_a_retry_agents_attempts_are_one_run(tmp_path):
    history = [{"role": "user", "content": "The task."}, {"role": "assistant", "content": "ls", "action": "ls"}]
    stats = {"instance_cost": 1.5, "tokens_sent": 70, "tokens_received": 7}
    attempts = [{"history": history, "info": {"exit_status": end, "model_stats": stats}} for end in ("best", "last")]
    save(tmp_path / "task/task.traj", {"attempts": attempts, "info": {"best_attempt_idx": 0}})
    save(tmp_path / "evaluation.json", {"resolved_ids": ["task"], "unresolved_ids": []})
    [trial] = report(tmp_path)["arms"][0]["trials"]
    assert [trial[key] for key in ("resolved", "exit_status", "steps", "cost", "prompt_tokens")] == [
        True,
        "best",
        2,
        3,
        140,
    ]


@both_harnesses
def test_a_real_runs_figures_are_the_providers(harness, tmp_path):
    turns = [emit(300), emit(300), compress(1, 2), emit(20)]
    tool = play(harness, tmp_path / "tool", turns, {"budget": 8000}, model="openai/gpt-4o")
    with Provider(lambda request: {"content": "Read some values; nothing is changed yet."}) as second:
        summarizer = {"model": "openai/gpt-4o-mini", "api_base": second.url, "api_key": "sk-second"}
        settings = {"mode": "background", "budget": 8000, "summarizer": summarizer, "background": {"lag": 0}}
        turns = [emit(900, n) for n in range(12)]
        background = play(harness, tmp_path / "background", turns, settings, model="openai/gpt-4o")

    output = swemem("report", tmp_path, "--json", "--html", tmp_path / "report.html").stdout
    assert AGENT_KEY not in output + (tmp_path / "report.html").read_text()
    trials = {arm["name"]: arm["trials"][0] for arm in json.loads(output)["arms"]}
    assert (trials["tool"]["steps"], trials["tool"]["compressions"]) == (4, {"agent": 1})
    trial = trials["background"]
    assert trial["compressions"]["background"] > 0
    assert trial["memory_tokens"] == pytest.approx(sum(request.tokens for request in second.received), rel=0.05)
    assert trial["memory_cost"] == sum(spend.cost for spend in background.events(Spend)) > 0
    assert trial["cost"] == background.saved["info"]["model_stats"]["instance_cost"]
    # SWE-agent counts for itself, and leaves out the tool schemas.
    sent = sum(request.tokens for request in background.provider.received)
    assert trial["prompt_tokens"] == pytest.approx(sent, rel=0 if harness == "mini" else 0.12)
    assert trials["tool"]["prompt_tokens"] <= sum(request.tokens for request in tool.provider.received)


@pytest.mark.parametrize("name", ["last_n_observations", "a-long-name-for-an-arm-with-a-budget-of-32768"])
@pytest.mark.parametrize("width", [50, 80])
def test_no_name_or_figure_is_broken_in_a_narrow_terminal(tmp_path, monkeypatch, name, width):
    save_bench(tmp_path, {"stock": ["yn?", "nn?"], name: ["yyy", "yyy"]})
    printed = {}
    for columns in (width, 300):
        monkeypatch.setenv("COLUMNS", str(columns))
        printed[columns] = swemem("report", tmp_path).stdout

    narrow, wide = (set(text.replace("─", "").split()) - {"Arm"} for text in printed.values())
    assert narrow == wide
    interval = "{low:.1%} to {high:.1%}".format(**report(tmp_path)["arms"][0]["rate"])
    assert all(whole in printed[width] for whole in ("no clear difference", "10.0 s", interval))
    assert max(len(line) for line in printed[width].splitlines() if "swemem show" not in line) <= width


def test_a_difference_can_be_followed_to_its_two_runs(tmp_path):
    save_bench(tmp_path, {"stock": ["yn", "yy"], "tool": ["yy", "yy"]})
    lines = swemem("report", tmp_path).stdout.partition("tool did better than stock on task-1:\n")[2].splitlines()
    paths = [tmp_path / arm / "rollout-1/task-1/task-1.traj.json" for arm in ("tool", "stock")]
    assert [shlex.split(line) for line in lines[:2]] == [["swemem", "show", str(path)] for path in paths]


def test_an_unpriced_model_is_not_shown_as_free(tmp_path):
    save_bench(tmp_path, {"stock": ["yn"], "local": ["yy"], "cheap": ["yy"]}, costs={"local": 0, "cheap": 0.00001})
    text = words(tmp_path)
    assert "local 2.0 200 20 not recorded" in text
    assert "cheap 2.0 200 20 under $0.0001" in text
