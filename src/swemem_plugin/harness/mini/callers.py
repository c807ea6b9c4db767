"""What mini-swe-agent does not hand to a model, found in the calls that led to it: its agent, and its configs."""

import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any


def calling_agent(model: object) -> Any:
    """The agent whose turn led to this call, or None for a model that is queried directly.

    A context class would be handed the agent, but then the plugin would need a key in two sections of the config.
    """
    callers = (frame.f_locals.get("self") for frame in _frames(sys._getframe(1)))
    return next((one for one in callers if getattr(one, "model", None) is model and hasattr(one, "env")), None)


def command_configs() -> list[dict[str, Any]]:
    """The `-c` configs of the running `mini` or `mini-extra` command, before they were merged."""
    for frame in _frames(sys._current_frames().get(threading.main_thread().ident or 0)):
        module = getattr(frame.f_globals.get("__spec__"), "name", "")
        if module.startswith("minisweagent.run.") and isinstance(configs := frame.f_locals.get("configs"), list):
            return configs
    return []


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back
