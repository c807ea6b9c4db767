"""The files that mini-swe-agent writes for a run with the plugin: its log and its trajectory."""

import logging
from functools import cache
from pathlib import Path
from typing import Any

from minisweagent.agents.default import DefaultAgent

from swemem_plugin.harness.saving import TrajectoryWriter
from swemem_plugin.memory.settings.secrets import config_without_secrets, scrubbed


def scrub_logs(secrets: set[str]) -> None:
    """`mini-extra swebench` logs its command line, keys and all, before it loads any model class."""
    for handler in logging.getLogger("minisweagent").handlers:
        if isinstance(handler, logging.FileHandler) and secrets:
            _scrub(handler, frozenset(secrets))


@cache
def _scrub(handler: logging.FileHandler, secrets: frozenset[str]) -> None:
    assert handler.lock
    with handler.lock, Path(handler.baseFilename).open("r+", errors="surrogateescape", newline="") as log:
        text = scrubbed(log.read(), secrets)
        log.seek(0)
        log.write(text)


def take_over_saving(agent: Any) -> None:
    """Give this one agent a `save` that is atomic, quick and free of keys, unless its class has its own."""
    writer = TrajectoryWriter("messages")

    def save(path: Path | None, *extra: dict[str, Any]) -> dict[str, Any]:
        data = agent.serialize(*extra)
        data["info"]["config"] = config_without_secrets(data["info"]["config"])
        if path:
            writer.write(path, data)
        return data

    if agent.__class__.save is DefaultAgent.save:
        agent.save = save
