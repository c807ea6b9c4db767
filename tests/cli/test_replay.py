import json

import pytest
from typer.testing import CliRunner

from swemem_plugin import Policy, SwememError
from swemem_plugin.bundled import config_path
from swemem_plugin.cli import app
from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.providers.models import model_info
from tests.support.recordings import messages_of, noise, save, step, write
from tests.support.second_model import reach, second_model


@pytest.fixture
def runs(tmp_path):
    save(tmp_path / "long.traj.json", noise(30))
    save(tmp_path / "short.traj.json", noise(2))
    return tmp_path


def replay(*arguments):
    return CliRunner().invoke(app, ["replay", "--budget", "8000", *map(str, arguments)], catch_exceptions=False)


def results(*arguments):
    return json.loads(replay(*arguments, "--json").stdout)


def test_the_digest_stands_beside_the_baselines(runs):
    found = results(runs)
    full, *_, digest = found["policies"]
    assert (found["runs"], found["steps"], found["budget"]) == (2, 32, 8_000)
    assert (full["cost_share"], full["runs_over"], digest["policy"], digest["runs_over"]) == (1, 1, "digest", 0)
    assert digest["token_share"] < 0.7
    assert f"{digest['total_cost_share']:.2f}" in next(
        line for line in replay(runs).stdout.splitlines() if line.startswith("digest ")
    )


def test_a_bad_file_is_named_as_text_and_counted(runs):
    (runs / "[red]\x1b[2J.traj").write_text("{")
    result = replay(runs)
    assert "[red]\\x1b[2J.traj: the file is cut off" in result.stderr
    assert "Skipped: 1" in result.stdout


def test_a_task_that_fills_the_budget_is_given_as_the_reason_for_going_over(tmp_path):
    write(tmp_path / "a.traj.json", [{"role": "user", "content": "word " * 9_000}, *noise(1)[0]])
    assert "task alone filled the budget, which was then raised: 1." in replay(tmp_path).stdout


def test_a_named_model_s_prices_give_dollars(runs):
    full = results(runs, "--model", "gpt-4o")["policies"][0]
    info = model_info("gpt-4o")
    prompts = (full["tokens"] - full["cached_tokens"]) * info["input_cost_per_token"]
    prompts += full["cached_tokens"] * info["cache_read_input_token_cost"]
    assert prompts < full["dollars"] < prompts * 1.05


def save_as(model, path, steps):
    return write(path, {"info": {"config": {"model": {"model_name": model}}}, "messages": messages_of(steps)})


def test_each_run_has_a_live_run_s_budget_and_its_own_model_s_prices(tmp_path):
    save_as("openai/gpt-5", tmp_path / "a.traj.json", noise(3))
    save_as("hosted_vllm/my-own", tmp_path / "b.traj.json", noise(3))
    found = json.loads(CliRunner().invoke(app, ["replay", str(tmp_path), "--json"]).stdout)
    assert [(run["budget"], run["priced_as"]) for run in found["per_run"]] == [(65_536, "openai/gpt-5"), (32_768, None)]
    assert [row["policy"] for row in found["policies"][-2:]] == ["tool", "digest"]
    assert found["policies"][0]["dollars"] == found["per_run"][0]["policies"][0]["dollars"] > 0
    assert results(tmp_path, "--usual-prices")["priced_as"] is None


def test_the_window_in_a_run_s_config_bounds_its_budget_unless_a_model_is_named(tmp_path):
    info = {"config": {"model": {"model_name": "hosted_vllm/my-own", "context_window": 10_000}}}
    run = write(tmp_path / "a.traj.json", {"info": info, "messages": messages_of(noise(2))})
    assert (results(run)["budget"], results(run, "--model", "gpt-5")["budget"]) == (7_500, 8_000)


def test_reasoning_that_the_provider_reported_is_in_the_dollars(tmp_path):
    steps = noise(2)
    plain = results(save_as("gpt-5", tmp_path / "a.traj.json", steps))["policies"][0]["dollars"]
    steps[0][0]["extra"] = {"response": {"choices": [{"message": {}}], "usage": {"completion_tokens": 10_000}}}
    thought = results(save_as("gpt-5", tmp_path / "a.traj.json", steps))["policies"][0]["dollars"]
    assert thought - plain == pytest.approx(10_000 * model_info("gpt-5")["output_cost_per_token"], rel=0.01)


def test_the_median_and_the_worst_run_stand_beside_the_total(runs):
    save(runs / "longer.traj.json", noise(60))
    found = results(runs)
    shares = {run["path"]: run["policies"][-1]["total_cost_share"] for run in found["per_run"]}
    digest, (best, middle, worst) = found["policies"][-1], sorted(shares.values())
    assert (digest["median_cost_share"], digest["worst_cost_share"]) == pytest.approx((middle, worst))
    assert shares[digest["worst_run"]] == worst > digest["total_cost_share"] > best


def test_the_output_fits_eighty_columns_and_keeps_names_as_text(runs):
    save_as("gpt-5", runs / f"[red]{'long_name' * 9}.traj.json", noise(3))
    shown = CliRunner(env={"COLUMNS": "80"}).invoke(app, ["replay", str(runs)]).stdout
    assert max(map(len, shown.splitlines())) <= 80
    assert "[red]long_name" in shown and "masking n=10 polling=10" in shown and "…" not in shown


class Forgetful(Policy):
    def propose(self, context):
        if context.view.latest_step == 9:
            yield context.compression(2, 8, "Nothing yet.", "pressure")


def test_a_policy_is_imported_from_a_flag_or_a_config_and_never_from_a_run(runs, tmp_path_factory):
    mode = f"{__name__}.Forgetful"
    config = write(tmp_path_factory.mktemp("config") / "own.yaml", {"agent": {"swemem": {"mode": mode}}})
    for found in (results(runs, "--mode", mode), results(runs, "--config", config)):
        assert (found["policies"][-1]["policy"], found["compressions"]["pressure"]) == (mode, 1)

    journal = {"format": 1, "settings": {"mode": "no.such.Policy"}, "events": []}
    write(runs / "own.traj.json", {"info": {"swemem": journal}, "messages": messages_of([step("ls")])})
    assert results(runs / "own.traj.json")["mode"] == "digest"


class Terse(Policy):
    def propose(self, context):
        if context.view.latest_step == 3:
            yield context.rewrite(context.view.span(2, 2)[-1], "Nothing.")


def test_a_policy_s_rewrites_are_counted(runs):
    shown = " ".join(replay(runs, "--mode", f"{__name__}.Terse").stdout.split())
    assert "1 forced." in shown and "says nothing" not in shown
    assert "clipped or rewritten: 2." in shown  # The safety net clipped step 1.


def test_the_second_model_stops_at_the_cost_limit(runs):
    with Provider(second_model) as provider:
        second = ["--summarizer", "openai/gpt-4o", "--api-base", provider.url, "--set", "summarizer.api_key=none"]
        found = results(runs, "--mode", "background", *second, "--cost-limit", 0)
    assert found["runs"] == 1 and "--cost-limit" in found["skipped"][0]


@pytest.mark.parametrize("mode", ["background", "monitor"])
def test_a_second_model_is_named_in_a_harness_config(runs, mode):
    with Provider(second_model) as provider:
        config = write(runs / "config.yaml", {"model": {"swemem": {"mode": mode, "summarizer": reach(provider)}}})
        found = results(runs, "--config", config)
    assert found["second_model"]["calls"] > 0
    assert found["compressions"].keys() - {"forced"}
    assert (found["policies"][-1]["runs_over"], found["incidents"]) == (0, 0)


def test_the_bundled_background_config_is_priced_with_no_call_and_says_what_it_assumes(runs):
    found = results(runs, "--config", config_path("mini/background"))
    assert found["compressions"]["background"] and not found["second_model"]["calls"]
    assert found["policies"][-1]["blind_share"] is None
    assert "No model was called" in replay(runs, "--mode", "background").stdout


def test_a_failing_second_model_does_not_pass_for_a_result(runs):
    def down(request):
        raise Rejected("down", 400)

    second = ["--mode", "background", "--summarizer", "openai/small", "--api-base"]
    with Provider(down) as provider, pytest.raises(SwememError, match="never answered"):
        replay(runs, *second, provider.url)
    with Provider(lambda request: {"content": ""}) as provider:
        assert "says nothing of background mode" in replay(runs, *second, provider.url).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--mode", "monitor"], "--summarizer"),
        (["--mode", "background", "--api-base", "http://127.0.0.1:1/v1"], "--summarizer"),
        (["--summarizer", "openai/small"], "no second model"),
        (["--model", "no/such-model"], "no prices"),
        (["--mode", "no.such.Policy"], "cannot import no.such.Policy"),
        (["--advise", "a.yaml"], "chooses the mode and the budget"),
        (["--model", "gpt-5", "--usual-prices"], "either"),
        (["--set", "digest.shar=1"], "digest.shar: unknown key"),
    ],
)
def test_a_wrong_option_is_refused_by_name(runs, arguments, cause):
    with pytest.raises(SwememError, match=cause):
        replay(runs, *arguments)


def test_having_nothing_to_replay_is_an_error_that_says_why(tmp_path):
    with pytest.raises(SwememError, match="Trajectories end in"):
        replay(tmp_path)
    (tmp_path / "a.traj").write_text("{")
    with pytest.raises(SwememError, match="is cut off"):
        replay(tmp_path)
