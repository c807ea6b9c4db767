import json

import pytest
import yaml
from typer.testing import CliRunner

from swemem_plugin import SwememError
from swemem_plugin.cli import app
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.replay.advice import Advice
from tests.support.recordings import messages_of, noise, save, step, write


def replay(*arguments):
    return CliRunner().invoke(app, ["replay", *map(str, arguments)], catch_exceptions=False).stdout


def results(*arguments):
    return json.loads(replay(*arguments, "--json"))


def test_the_advised_config_gives_the_advised_saving(tmp_path):
    run, file = save(tmp_path / "a.traj.json", noise(70, 700)), tmp_path / "memory.yaml"
    advised = results(run, "--advise", file, "--set", "recall=false")
    [row] = [row for row in advised["policies"] if row["policy"] == advised["advice"]["policy"]]
    assert results(run, "--config", file)["policies"][-1]["total_cost_share"] == row["total_cost_share"] < 0.8
    model = yaml.safe_load(file.read_text())["model"]
    assert (model["model_class"], model["swemem"]["recall"]) == ("swemem_plugin.harness.mini.Model", False)


def test_where_nothing_would_be_saved_the_config_only_guards_the_window(tmp_path):
    info = {"config": {"model": {"model_name": "gpt-4o"}}}
    run, file = write(tmp_path / "a.traj.json", {"info": info, "messages": messages_of(noise(5))}), tmp_path / "m.yaml"
    assert "Nothing would be saved" in replay(run, "--advise", file)
    guarded = results(save(tmp_path / "b.traj.json", noise(70, 700)), "--config", file)
    assert (guarded["budget"], guarded["compressions"]) == (128_000 - 4_096, {})


def test_a_saving_that_blinds_the_agent_is_not_advised(tmp_path):
    names = [f"secret_name_{n:04}" for n in range(3_000)]
    steps = [step("./list", " ".join(names[n::15])) for n in range(15)] + noise(30, 2_000)
    steps += [step(f"./use {' '.join(names[n::100])}") for n in range(100)]
    advice = results(save(tmp_path / "a.traj.json", steps), "--advise", tmp_path / "m.yaml")["advice"]
    assert advice["policy"] is None and "blind" in advice["reason"]


def test_the_advised_budget_has_room_for_the_harness_s_own_schemas(tmp_path):
    tools = [{"type": "function", "function": {"name": "bash", "description": "word " * 7_000}}]
    (rows := tmp_path / "runs.jsonl").write_text(json.dumps({"messages": messages_of(noise(70, 700)), "tools": tools}))
    advice = results(rows, "--advise", tmp_path / "m.yaml")["advice"]
    assert advice["settings"]["budget"] >= 32_768 and "too small" in advice["reason"]


@pytest.mark.parametrize(("harness", "keys"), [("sweagent", ["agent", "swemem"]), ("openhands", [])])
def test_the_config_has_its_harness_s_shape(harness, keys):
    config = yaml.safe_load(Advice(harness, None, "", {"mode": "digest", "budget": 16_384}).config())
    for key in keys:
        config = config[key]
    assert Settings.parse(config).budget == 16_384


def test_a_file_is_overwritten_only_when_asked_and_an_input_never(tmp_path):
    run, file = save(tmp_path / "a.traj.json", noise(2)), write(tmp_path / "m.yaml", {"recall": False})
    with pytest.raises(SwememError, match="--force"):
        replay(run, "--advise", file)
    for arguments in ([tmp_path, "--advise", run], [run, "--config", file, "--advise", file]):
        with pytest.raises(SwememError, match="inputs"):
            replay(*arguments, "--force")
    assert yaml.safe_load(file.read_text()) == {"recall": False}
    replay(run, "--advise", file, "--force")
    assert "model" in yaml.safe_load(file.read_text())
