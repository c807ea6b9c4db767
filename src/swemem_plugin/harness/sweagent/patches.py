"""The only changes made to SWE-agent's classes. They run whenever it is imported, and do nothing without the key."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, GetCoreSchemaHandler
from pydantic.fields import FieldInfo
from pydantic_core import core_schema

from swemem_plugin.harness.compatibility import SWE_AGENT
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.secrets import config_without_secrets

_KEY: Any = Annotated[
    Settings | None,
    BeforeValidator(lambda value: {} if value is None else value),  # A bare `swemem:` means on.
    # Stock SWE-agent would reject the key in a plain run's saved config.
    Field(description="Context memory.", exclude_if=lambda value: value is None),
]


def patch_agents(agents: Any) -> None:
    """History processors are a closed union, and overlays replace lists, so the plugin has a key of its own."""
    if "swemem" in agents.DefaultAgentConfig.model_fields:
        return
    stock_from_config = agents.DefaultAgent.from_config.__func__
    agents.DefaultAgentConfig.model_fields["swemem"] = FieldInfo.from_annotated_attribute(_KEY, None)
    for config in (agents.DefaultAgentConfig, agents.RetryAgentConfig):
        config.__get_pydantic_core_schema__ = classmethod(_schema_that_hides_keys)
        config.model_rebuild(force=True)

    def from_config(cls: type, config: Any) -> Any:
        if getattr(config, "swemem", None) is None:
            return stock_from_config(cls, config)
        with SWE_AGENT.attaching():
            from swemem_plugin.harness.sweagent.agent import with_memory

            agent = stock_from_config(with_memory(cls), config)
            agent.configure_memory(config.swemem)
        return agent

    agents.DefaultAgent.from_config = classmethod(from_config)


def _schema_that_hides_keys(cls: type, source: type, handler: GetCoreSchemaHandler) -> Any:
    """SWE-agent saves its config as JSON in several files, so keys are masked where that JSON is made."""
    schema = handler(source)
    serializer = core_schema.wrap_serializer_function_ser_schema(_without_keys, when_used="json")
    handler.resolve_ref_schema(schema)["serialization"] = serializer  # type: ignore[index]
    return schema


def _without_keys(config: Any, serialize: Callable[[Any], Any]) -> Any:
    saved = serialize(config)
    if any(getattr(agent, "swemem", None) for agent in getattr(config, "agent_configs", [config])):
        saved |= {key: config_without_secrets(saved[key]) for key in saved.keys() & {"model", "retry_loop"}}
        # `run-replay` needs the tools' variables, so only those named like a secret or an address are masked.
        variables = saved.get("tools", {}).get("env_variables", {})
        variables |= {name: config_without_secrets(value, name.lower()) for name, value in variables.items()}
    return saved


def patch_replay(run_replay: Any) -> None:
    """Replay hands the agent only the actions. It needs the journal too."""
    stock_get_agent = run_replay.RunReplay._get_agent

    def get_agent(self: Any) -> Any:
        agent = stock_get_agent(self)
        if hasattr(agent, "replay_journal"):
            agent.replay_journal(self._traj_data.get("info", {}).get("swemem"))
        return agent

    run_replay.RunReplay._get_agent = get_agent
