"""What `Memory.save` writes, and `swemem synthesize`, which also names the harness that the run came from."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from swemem_plugin.memory.core.events import Call
from swemem_plugin.runs.formats.building import find, new_run, total_usage
from swemem_plugin.runs.run import Run

OPENING = r'"trajectory_format"\s*:\s*"swemem-'


def read(path: Path, data: Any) -> list[Run] | None:
    if find(data, "trajectory_format") != "swemem-1":
        return None
    info = data["info"]
    run = new_run(
        path,
        info.get("harness") or "python",
        data["messages"],
        info,
        instance_id=data.get("instance_id"),
        model=info.get("model"),
        demos=frozenset(info.get("demos") or ()),
        untrained=frozenset(info.get("untrained") or ()),
        reward=info.get("reward"),
    )
    return [replace(run, usage=total_usage(event.usage for event in run.events if isinstance(event, Call)))]
