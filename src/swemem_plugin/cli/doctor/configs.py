"""A harness's own config, restated as a bench, so that both are checked in one way."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import reduce
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.layers import given, merged
from swemem_plugin.runs.bench.config import BenchConfig, parse_config
from swemem_plugin.runs.bench.launch.job import MINI_MODEL_CLASS, HarnessName, key_paths

_ONLY_IN_A_BENCH = BenchConfig.model_fields.keys() - {"model", "swemem"}
_ONLY_IN_MINI = {"system_template", "instance_template", "step_limit", "cost_limit", "context", "mode"}
_ONLY_IN_MINIS_MODEL = {"model_name", "model_class", "model_kwargs", "context_window", "swemem"}


def laid_over(layers: list[dict[str, Any]]) -> dict[str, Any]:
    """As in a run, the model class that the plugin's overlay replaces becomes the plugin's base."""
    config: dict[str, Any] = reduce(merged, layers, {})
    classes = [model.get("model_class") for layer in layers if isinstance(model := layer.get("model"), dict)]
    replaced = [name for name in classes if name not in (None, MINI_MODEL_CLASS)]
    if replaced and _section(config, "model").get("model_class") == MINI_MODEL_CLASS:
        own = config["model"].get("swemem") or {}
        return merged(config, {"model": {"swemem": merged({"base_model_class": replaced[-1]}, own)}})
    return config


def is_bench(config: dict[str, Any]) -> bool:
    model = config.get("model") or {}
    return bool(config.keys() & _ONLY_IN_A_BENCH) or not isinstance(model, dict) or "model" in model


def as_bench(config: dict[str, Any], flags: Iterable[tuple[str, Any]]) -> BenchConfig:
    """It has one arm for each agent, and SWE-agent's retry agent has several."""
    agent, model = _section(config, "agent"), _section(config, "model")
    if "swemem" in config:
        raise SwememError("Move swemem under `agent` for SWE-agent, or under `model` for mini-swe-agent.")
    if not agent and not model:
        raise SwememError("It has no `agent`, `model` or `arms`, so it is not a config of a harness or of a bench.")
    if model.keys() & _ONLY_IN_MINIS_MODEL or agent.keys() & _ONLY_IN_MINI:
        _refuse_misplaced(config, ("model", "swemem"))
        _refuse_what_mini_ignores(config)
        if model.get("model_class") == MINI_MODEL_CLASS:
            model = {"swemem": None} | _without(model, "model_class")
        elif "swemem" in model:
            raise SwememError(f"mini-swe-agent would ignore model.swemem. Set model.model_class to {MINI_MODEL_CLASS}.")
        arms = {"agent": _arm(model, {"agent": agent, "model": _without(model, "swemem")})}
        arms["agent"]["window"] = model.get("context_window") if "swemem" in model else None
        return _bench("mini", model.get("model_name"), arms, flags)

    attempts = agent.get("agent_configs")
    _refuse_misplaced(config, ("agent", "agent_configs", "swemem") if attempts else ("agent", "swemem"))
    agents = {f"agent_{n}": one for n, one in enumerate(attempts)} if isinstance(attempts, list) else {"agent": agent}
    arms = {name: _arm(_section(agents, name), {"agent": _without(agents[name], "swemem")}) for name in agents}
    return _bench("sweagent", _section(next(iter(agents.values()), {}), "model").get("name"), arms, flags)


def _refuse_misplaced(config: dict[str, Any], place: tuple[str, ...]) -> None:
    for path in key_paths(config):
        is_misspelt = len(path) <= len(place) and get_close_matches(path[-1].lower(), ["swemem"], cutoff=0.8)
        if path != place and (is_misspelt or path[-1] == "swemem"):
            raise SwememError(f"{'.'.join(path)} would not reach the plugin. Its settings go under {'.'.join(place)}.")


def _refuse_what_mini_ignores(config: dict[str, Any]) -> None:
    """SWE-agent refuses a key that it does not know. mini says nothing, so a slip of indentation loses a setting."""
    places = dict.fromkeys(Settings.model_fields, "model.swemem") | {"model_class": "model"}
    for path in key_paths(config):
        if len(path) <= 2 and path[-1] in places and path not in (("agent", "mode"), ("model", "model_class")):
            raise SwememError(f"mini-swe-agent would ignore {'.'.join(path)}. Move it under {places[path[-1]]}.")


def _bench(harness: HarnessName, model: object, arms: dict[str, Any], flags: Iterable[tuple[str, Any]]) -> BenchConfig:
    return parse_config({"harness": harness, "arms": arms}, [*flags, *given({"model.model": model}, None)])


def _arm(holder: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    if "swemem" not in holder:
        return {"overrides": overrides}
    Settings.parse(holder["swemem"])  # Here, an error names the key as the user wrote it.
    return {"overrides": overrides, "swemem": holder["swemem"]}


def _section(config: dict[str, Any], key: str) -> dict[str, Any]:
    section = config.get(key) or {}
    if not isinstance(section, dict):
        raise SwememError(f"{key} must hold keys and values.")
    return section


def _without(section: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in section.items() if name != key}
