"""Refusing a `swemem` key that mini-swe-agent would ignore, and so run with no plugin and no word."""

from difflib import get_close_matches
from functools import wraps
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.harness.mini.callers import command_configs

_MODEL_CLASS = f"{__package__}.Model"
_REMEDY = f"The settings go under model.swemem, with model.model_class set to {_MODEL_CLASS}."


def guard_models(models: Any) -> None:
    get_model = models.get_model

    @wraps(get_model)
    def guarded(input_model_name: str | None = None, config: dict[str, Any] | None = None) -> Any:
        for layer in command_configs():
            _refuse_strays(layer)
        _refuse_strays({"model": config})
        if config and "swemem" in config:
            model_class = models.get_model_class("", config.get("model_class", ""))
            _refuse_if(
                not any(one.__module__.startswith(f"{__package__}") for one in model_class.__mro__), "model.swemem"
            )
        return get_model(input_model_name, config)

    models.get_model = guarded


def guard_agents(agents: Any) -> None:
    initialize = agents.DefaultAgent.__init__

    @wraps(initialize)
    def guarded(*arguments: Any, **config: Any) -> None:
        _refuse_if("swemem" in config, "agent.swemem")
        initialize(*arguments, **config)

    agents.DefaultAgent.__init__ = guarded


def _refuse_strays(section: Any, prefix: str = "", depth: int = 3) -> None:
    """Our key in any other place, or misspelt."""
    for key, value in section.items() if isinstance(section, dict) and depth else ():
        if (path := f"{prefix}{key}") != "model.swemem":
            _refuse_if(bool(get_close_matches(str(key).lower(), ["swemem"], cutoff=0.8)), path)
            _refuse_strays(value, f"{path}.", depth - 1)


def _refuse_if(is_misplaced: bool, key: str) -> None:
    if is_misplaced:
        raise SwememError(f"mini-swe-agent would ignore {key}, and run without those settings. {_REMEDY}")
