"""What `Memory.save` writes."""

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
    run = new_run(path, "python", data["messages"], info, model=info.get("model"), instance_id=data.get("instance_id"))
    return [replace(run, usage=total_usage(event.usage for event in run.events if isinstance(event, Call)))]
