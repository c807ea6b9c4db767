"""Finding the agent that a model serves. mini-swe-agent hands a model only messages, and often only a copy."""

import inspect
from typing import Any


def calling_agent(model: object) -> Any:
    """The agent whose turn led to this call, or None for a model that is queried directly.

    A context class would be handed the agent, but then the plugin would need a key in two sections of the config.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        caller = frame.f_locals.get("self")
        if getattr(caller, "model", None) is model and hasattr(caller, "messages") and hasattr(caller, "env"):
            return caller
    return None
