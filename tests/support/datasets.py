"""Saved runs for the data tests, made by the real harnesses, and the commands that read them."""

import json
from dataclasses import replace
from itertools import groupby

from typer.testing import CliRunner

from swemem_plugin.cli import app
from swemem_plugin.runs.dataset.quality import Rules
from swemem_plugin.runs.dataset.sft import sft_runs
from swemem_plugin.runs.dataset.source import Source, Tally
from swemem_plugin.runs.dataset.tokens import IGNORED
from tests.support.harnesses import play

GRANITE = "ibm-granite/granite-4.0-350m"
LENIENT = Rules(min_reduction=0, max_reduction=1, min_span_steps=1, min_coverage=0, tau=0)


def record(folder, turns, swemem=False, *, instance="task", reward=None, harness="mini", **more):
    """One run, saved as FOLDER/INSTANCE.traj[.json], with its reward beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    outcome = play(harness, folder, turns, swemem, **more)
    path = outcome.path.rename(folder / outcome.path.name.replace("task", instance))
    if reward is not None:
        (folder / f"{instance}.reward.json").write_text(json.dumps({instance: reward}))
    return replace(outcome, path=path)


def trained(path, rules=LENIENT):
    """The one run under `path` as SFT takes it, and the tally."""
    tally = Tally()
    [one] = sft_runs(Source([path], unlabelled=True), rules, tally)
    return one, tally


def swemem(*arguments):
    """What the command prints. A SwememError is raised."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def read_rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def targets(rows):
    """The prompt, tools and reply of each trained turn in exported message rows."""
    return [
        (row["messages"][:place], row.get("tools", []), message)
        for row in rows
        for place, message in enumerate(row["messages"])
        if message.get("weight")
    ]


def turns_in(rows):
    """The ids before each stretch of trained tokens, and that stretch."""
    for row in rows:
        start = 0
        for is_trained, group in groupby(row.labels, lambda label: label != IGNORED):
            labels = list(group)
            if is_trained:
                yield row.input_ids[:start], labels
            start += len(labels)
