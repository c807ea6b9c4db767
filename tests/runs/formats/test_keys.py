"""A run that repeats a key gives no row, and a run that repeats a harmless setting is left as it is."""

import pytest

from swemem_plugin import SwememError
from tests.support.datasets import read_rows, swemem
from tests.support.recordings import messages_of, step, write

COMMIT = "5f9f93834c93806f5aed861d92efef5f5968ccdf"


def saved_with(folder, config, output):
    saved = {"info": {"config": config}, "messages": messages_of([step("env", output), step("ls")])}
    return write(folder / "task.traj.json", saved)


def options(**values):
    return {"model": {"model_kwargs": values}}


@pytest.mark.parametrize("form", ["openai", "atif"])
@pytest.mark.parametrize(
    ("config", "key"),
    [
        (options(api_key="correct-horse-battery"), "correct-horse-battery"),
        (options(api_key=COMMIT), COMMIT),
        (options(extra_headers={"X-Gateway": "Bearer open-sesame-please"}), "open-sesame-please"),
        (options(api_base="https://me:open-sesame-please@example.com/v1"), "open-sesame-please"),
        (options(api_base="https://example.com/v1?code=open-sesame-please"), "open-sesame-please"),
        ({"environment": {"env": {"DEPLOY_TOKEN": "open-sesame-please"}}}, "open-sesame-please"),
        ({"environment": {"env": {"HTTPS_PROXY": "http://me:open-sesame-please@example.com"}}}, "open-sesame-please"),
        ({"environment": {"env": {"OURS": "gw_Zq81hTb04LmN7xYe55Kd"}}}, "gw_Zq81hTb04LmN7xYe55Kd"),
        ({}, "sk-" + "a1" * 20),
    ],
)
def test_no_key_reaches_an_export(tmp_path, form, config, key):
    run = saved_with(tmp_path, config, f"VALUE={key}")
    with pytest.raises(SwememError, match="1 whose messages hold an API key") as refusal:
        swemem("export", run, "--unlabelled", "--format", form, "--out", tmp_path / "rows.jsonl")
    assert key not in str(refusal.value)


@pytest.mark.parametrize(
    "value",
    [COMMIT, "/opt/miniconda3/envs/testbed/bin", "django__django-11099", "gpt-5-mini-2025-08-07", "overview-context"],
)
def test_a_harmless_setting_neither_drops_nor_changes_a_run(tmp_path, value):
    config = options(user=value, prompt_cache_key=value, extra_headers={"X-Title": value}, api_key="EMPTY")
    run = saved_with(tmp_path, config | {"environment": {"env": {"SETTING": value}}}, f"EMPTY {value}")
    swemem("export", run, "--unlabelled", "--out", out := tmp_path / "rows.jsonl")
    assert f"EMPTY {value}" in read_rows(out)[0]["messages"][3]["content"]


@pytest.mark.parametrize("form", ["openai", "atif"])
def test_a_key_that_is_only_in_the_config_stays_there(tmp_path, form):
    run = saved_with(tmp_path, options(api_key="correct-horse-battery"), "a.py")
    swemem("export", run, "--unlabelled", "--format", form, "--out", out := tmp_path / "rows.jsonl")
    assert "a.py" in out.read_text()
    assert "correct-horse" not in out.read_text()
