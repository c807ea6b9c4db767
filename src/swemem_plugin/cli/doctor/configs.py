"""A harness's own config, restated as a bench, so that both are checked in one way."""

from collections.abc import Iterable
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.layers import given
from swemem_plugin.runs.bench.config import BenchConfig, parse_config
from swemem_plugin.runs.bench.launch.job import MINI_MODEL_CLASS, HarnessName

_ONLY_IN_A_BENCH = BenchConfig.model_fields.keys() - {"model", "swemem"}
_ONLY_IN_MINI = {"system_template", "instance_template", "step_limit", "cost_limit", "context"}
_ONLY_IN_MINIS_MODEL = {"model_name", "model_class", "model_kwargs", "context_window", "swemem"}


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
        if "swemem" in agent:
            raise SwememError("mini-swe-agent would ignore agent.swemem. Move it under `model`.")
        if model.get("model_class") == MINI_MODEL_CLASS:
            model = {"swemem": None} | _without(model, "model_class")
        elif "swemem" in model:
            raise SwememError(f"mini-swe-agent would ignore model.swemem. Set model.model_class to {MINI_MODEL_CLASS}.")
        arms = {"agent": _arm(model, {"agent": agent, "model": _without(model, "swemem")})}
        arms["agent"]["window"] = model.get("context_window") if "swemem" in model else None
        return _bench("mini", model.get("model_name"), arms, flags)

    attempts = agent.get("agent_configs")
    agents = {f"agent_{n}": one for n, one in enumerate(attempts)} if isinstance(attempts, list) else {"agent": agent}
    arms = {name: _arm(_section(agents, name), {"agent": _without(agents[name], "swemem")}) for name in agents}
    return _bench("sweagent", _section(next(iter(agents.values()), {}), "model").get("name"), arms, flags)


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
