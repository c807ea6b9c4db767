"""What the session needs to know about a SWE-agent agent, and the registration of our tools with it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sweagent.agent.models import LiteLLMModel
from sweagent.tools.commands import Argument, Command

from swemem_plugin import SwememError
from swemem_plugin.memory.core.cache_marks import without_cache_marks
from swemem_plugin.memory.core.messages import Message, Tool, copied
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.providers.models import model_info
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.base import Endpoint

_REWRITE_OLD_MESSAGES = ("last_n_observations", "closed_window")
_NO_TEXT_CHANGE = ("default", "cache_control", "tag_tool_call_observations")


def profile_of(agent: Any, settings: Settings) -> AgentProfile:
    model, config = agent.model, agent.model.config if isinstance(agent.model, LiteLLMModel) else None
    processors = [p for p in agent.history_processors if _kind(p) not in _REWRITE_OLD_MESSAGES + _NO_TEXT_CHANGE]

    def prepare(message: Message) -> Message:
        """A prompt must extend the last, so the user's processors see each message once, when it is new."""
        if message["role"] == "system" and config and config.convert_system_to_user:
            message = {**message, "role": "user"}
        for processor in processors:
            [message] = processor([copied(message)])
        return without_cache_marks(message) if processors else message

    tools = agent.tools.config
    fields = {"tools": copied(tools.tools), "as_text": not tools.use_function_calling, "prepare": prepare}
    if not config:
        return AgentProfile(**fields)
    kwargs = {**config.completion_kwargs, **({"api_version": config.api_version} if config.api_version else {})}
    if model.lm_provider == "anthropic":
        kwargs["max_tokens"] = model.model_max_output_tokens
    endpoint = Endpoint(model=config.name, api_base=config.api_base, api_key=config.choose_api_key(), kwargs=kwargs)
    profile = AgentProfile.of_model(endpoint, settings.window or config.max_input_tokens, **fields)
    if model.lm_provider == "anthropic" and config.max_input_tokens:
        # SWE-agent asks for Claude's longest reply, which has room beyond a limit set well under the real window.
        beyond = model_info(config.name).get("max_input_tokens", 0) - profile.window
        if (profile.reply_tokens or 0) <= beyond:
            return replace(profile, reply_tokens=None)
    return profile


def displaced_processors(processors: Iterable[Any]) -> list[str]:
    """Those that would erase tags and summaries, or rewrite a message after it was sent."""
    return [_kind(p) for p in processors if _kind(p) in _REWRITE_OLD_MESSAGES or getattr(p, "keep_last", False)]


def cache_marks(processors: Iterable[Any]) -> int:
    return max((max(p.last_n_messages, 0) for p in processors if _kind(p) == "cache_control"), default=0)


def _kind(processor: Any) -> str:
    return getattr(processor, "type", "")


def register_tools(agent: Any, tools: Iterable[Tool]) -> None:
    """Must follow the tools' installation, which looks for each command in the container.

    `command_docs` stays as it is: our guidance documents the tools, and the history is then the same in every mode.
    """
    configs = [agent.tools.config, *([agent.model.tools] if hasattr(agent.model, "tools") else [])]
    for tool in tools:
        function = tool["function"]
        name, parameters = function["name"], function["parameters"]
        arguments = [
            Argument(name=key, required=key in parameters.get("required", ()), **{"description": "", **schema})
            for key, schema in parameters.get("properties", {}).items()
        ]
        for config in configs:
            if any(command.name == name for command in config.commands):
                raise SwememError(f"One of your tool bundles defines {name!r}, which swemem-plugin provides.")
            config.commands.append(Command(name=name, docstring=function["description"], arguments=arguments))
            config.tools.append(tool)
