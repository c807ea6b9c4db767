import json
from types import SimpleNamespace

import pytest
import yaml
from typer.testing import CliRunner

from swemem_plugin import SwememError
from swemem_plugin.cli import app
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.settings import Settings, layers
from swemem_plugin.runs.replay.advice import CANDIDATES, Advice, advise
from tests.support.harnesses import all_three, play
from tests.support.models import emit
from tests.support.recordings import messages_of, noise, save, write


def replay(*arguments):
    return CliRunner().invoke(app, ["replay", *map(str, arguments)], catch_exceptions=False).stdout


def results(*arguments):
    return json.loads(replay(*arguments, "--json"))


def test_the_advised_config_gives_the_advised_saving(tmp_path):
    run, file = save(tmp_path / "a.traj.json", noise(40, 1_200)), tmp_path / "memory.yaml"
    advised = results(run, "--advise", file, "--set", "recall=false")
    [row] = [row for row in advised["policies"] if row["policy"] == advised["advice"]["policy"]]
    assert results(run, "--config", file)["policies"][-1]["total_cost_share"] == row["total_cost_share"] < 0.8
    model = yaml.safe_load(file.read_text())["model"]
    assert (model["model_class"], model["swemem"]["recall"]) == ("swemem_plugin.harness.mini.Model", False)


def test_where_nothing_would_be_saved_the_config_only_guards_the_window(tmp_path):
    info = {"config": {"model": {"model_name": "gpt-4o"}}}
    run, file = write(tmp_path / "a.traj.json", {"info": info, "messages": messages_of(noise(5))}), tmp_path / "m.yaml"
    assert "Nothing would be saved" in replay(run, "--advise", file)
    guarded = results(save(tmp_path / "b.traj.json", noise(40, 1_200)), "--config", file)
    assert (guarded["budget"], guarded["compressions"]) == (128_000 - 4_096, {})


@all_three
def test_the_advised_config_compresses_a_live_run_of_the_same_harness(harness, tmp_path):
    steps, file = [emit(3_000, n) for n in range(24)], tmp_path / "memory.yaml"
    before = play(harness, tmp_path / "before", steps, {"mode": "digest", "budget": 10**6, "digest": {"patience": 1e3}})
    advice = results(before.path, "--advise", file)["advice"]
    config = yaml.safe_load(file.read_text())
    if harness == "python":
        after = play(harness, tmp_path / "after", steps, config)
    else:  # The stock harness, with the file laid over its config.
        after = play(harness, tmp_path / "after", steps, False, agent=config.get("agent", config))
    assert after.finished and after.events(Compress) and not before.events(Compress)
    assert after.run.journal.start.budget == advice["settings"]["budget"]


def advice_on(figures, base=Settings(), harness="mini"):
    """`figures` are the cost and the share of blind steps under each of the digest's candidates."""
    names = [name for name in CANDIDATES if name.startswith("digest")]
    rows = [
        {"policy": name, "runs_over": 0, "total_cost_share": cost, "blind_share": blind}
        for name, (cost, blind) in zip(names, figures, strict=True)
    ]
    return advise(base, [SimpleNamespace(harness=harness, unscored_tokens=0, window=100_000)], rows)


def test_a_saving_that_blinds_the_agent_gives_way_to_a_more_patient_one_or_to_none():
    blinding = [(0.5, 0.2), (0.55, 0.1), (0.6, 0.1), (0.7, 0.05), (0.8, 0.04)]
    patient = advice_on([*blinding, (0.9, 0.01)])
    assert patient.settings == {"mode": "digest", "budget": 100_000 - 4_096, "digest": {"patience": 8}}
    assert "saved 10%" in patient.reason
    guard = advice_on([*blinding, (0.99, 0)])
    assert guard.policy is None and "blind" in guard.reason


def test_the_config_keeps_the_user_s_settings_but_no_key_and_no_earlier_advice():
    given = {"digest": {"patience": 1_000, "share": 0.2}, "summarizer": {"model": "m", "api_key": "sk-secret"}}
    advice = advice_on([(0.5, 0), *[(0.9, 0)] * 5], layers.load(Settings, [given]), "mini-swe-agent")
    expected = {"mode": "digest", "budget": 16_384, "digest": {"share": 0.2}}
    assert yaml.safe_load(advice.config())["model"]["swemem"] == expected


def test_the_advised_budget_has_room_for_the_harness_s_own_schemas(tmp_path):
    tools = [{"type": "function", "function": {"name": "bash", "description": "word " * 7_000}}]
    (rows := tmp_path / "runs.jsonl").write_text(
        json.dumps({"messages": messages_of(noise(40, 1_200)), "tools": tools})
    )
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
