import json

import pytest
from typer.testing import CliRunner

from swemem_plugin import SwememError
from swemem_plugin.cli import app
from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.providers.models import model_info
from tests.support.recordings import noise, save, write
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
    assert f"{digest['cost_share']:.2f}" in next(
        line for line in replay(runs).stdout.splitlines() if " digest " in line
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


@pytest.mark.parametrize("mode", ["background", "monitor"])
def test_a_second_model_is_named_in_a_harness_config(runs, mode):
    with Provider(second_model) as provider:
        config = write(runs / "config.yaml", {"model": {"swemem": {"mode": mode, "summarizer": reach(provider)}}})
        found = results(runs, "--config", config)
    assert found["second_model"]["calls"] > 0
    assert found["compressions"].keys() - {"forced"}
    assert (found["policies"][-1]["runs_over"], found["incidents"]) == (0, 0)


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
        (["--summarizer", "openai/small"], "no second model"),
        (["--model", "no/such-model"], "no prices"),
        (["--mode", "no.such.Policy"], "cannot import no.such.Policy"),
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
