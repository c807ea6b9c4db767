"""How mini's model classes differ. Each hard-codes the bash tool, and takes a longer list in its own way."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

from minisweagent.config import builtin_config_dir, get_config_from_spec
from minisweagent.models import get_model_class
from minisweagent.models.utils.actions_toolcall import BASH_TOOL

from swemem_plugin import SwememError
from swemem_plugin.harness.mini.callers import command_configs
from swemem_plugin.memory.core.messages import Tool, copied
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.providers.models import load_litellm
from swemem_plugin.memory.providers.worker import in_daemon_thread
from swemem_plugin.memory.settings.base import Endpoint


@dataclass(frozen=True)
class Base:
    api: Literal["chat", "text", "responses"]
    route: Literal["litellm", "openrouter", "requesty", "portkey"]

    def send(self, model: Any, stock_query: Any, messages: list[Any], tools: list[Tool], **options: Any) -> Any:
        if self.api == "text":
            return stock_query(messages, **options)
        if self.route in ("openrouter", "requesty"):
            return stock_query(messages, tools=self._schemas(tools), **options)
        if self.route == "litellm":
            chat, responses = load_litellm().completion, load_litellm().responses
        else:
            chat, responses = model.client.chat.completions.create, model.client.responses.create
        return (responses if self.api == "responses" else chat)(**self._request(model, messages, tools) | options)

    def send_async(self, model: Any, stock_query: Any, messages: list[Any], tools: list[Tool], **options: Any) -> Any:
        """`send`, to be awaited. Only litellm can hang up on a call, so the other routes get a thread."""
        if self.route != "litellm":
            return in_daemon_thread(partial(self.send, model, stock_query, messages, tools, **options))
        send = load_litellm().aresponses if self.api == "responses" else load_litellm().acompletion
        return send(**self._request(model, messages, tools) | copied(options))

    def _request(self, model: Any, messages: list[Any], tools: list[Tool]) -> dict[str, Any]:
        request = {"model": model.config.model_name, "input" if self.api == "responses" else "messages": messages}
        return request | {"tools": self._schemas(tools)} if tools else request

    def _schemas(self, tools: list[Tool]) -> list[Tool]:
        if self.api != "responses":
            return copied(tools)
        # Unless told not to, the Responses API makes a schema strict, and so every optional argument required.
        bash, *ours = ({"type": "function", **tool["function"]} for tool in copied(tools))
        return [bash, *(tool | {"strict": False} for tool in ours)]

    def profile(self, config: Any, window: int | None) -> AgentProfile:
        """A router that litellm cannot reach still names a model that litellm may know."""
        endpoint = self.endpoint(config)
        named = endpoint or Endpoint(model=config.model_name, kwargs=config.model_kwargs)
        return AgentProfile.of_model(named, window, endpoint=endpoint, tools=[BASH_TOOL], as_text=self.api == "text")

    def endpoint(self, config: Any) -> Endpoint | None:
        """The agent's model as litellm names it, if litellm can reach it."""
        prefix = {"litellm": "", "openrouter": "openrouter/"}.get(self.route)
        return None if prefix is None else Endpoint.of_call(prefix + config.model_name, config.model_kwargs)


_BASES = {
    "LitellmModel": Base("chat", "litellm"),
    "LitellmTextbasedModel": Base("text", "litellm"),
    "LitellmResponseModel": Base("responses", "litellm"),
    "OpenRouterModel": Base("chat", "openrouter"),
    "OpenRouterTextbasedModel": Base("text", "openrouter"),
    "OpenRouterResponseModel": Base("responses", "openrouter"),
    "RequestyModel": Base("chat", "requesty"),
    "PortkeyModel": Base("chat", "portkey"),
    "PortkeyResponseAPIModel": Base("responses", "portkey"),
}


def stock_class(name: str | None, config: dict[str, Any]) -> type:
    """The class that would have run without the plugin: the one named, or the one that our overlay replaced."""
    try:
        return get_model_class("", name or _replaced_class(config))
    except ValueError as error:
        raise SwememError(f"swemem.base_model_class: {error}") from None


def _replaced_class(config: dict[str, Any]) -> str:
    for layer in reversed(command_configs()):
        name = (layer.get("model") or {}).get("model_class")
        if isinstance(name, str) and not name.startswith("swemem_plugin."):
            return name
    # In a script the configs arrive merged, so one of mini's own is known by its templates.
    for stock in _stock_model_configs():
        templates = {key: value for key, value in stock.items() if key.endswith(("_template", "_regex"))}
        if templates and templates.items() <= config.items():
            return stock["model_class"]
    as_text = "action_regex" in config or "mswea_bash_command" in config.get("format_error_template", "")
    return "litellm_textbased" if as_text else "litellm"


@cache
def _stock_model_configs() -> list[dict[str, Any]]:
    files = sorted(builtin_config_dir.rglob("*.yaml"))
    return [get_config_from_spec(file)["model"] for file in files if b" model_class:" in file.read_bytes()]


def builtin_class(stock: type) -> type:
    """The one of mini's own classes that `stock` is, or is built on."""
    for parent in stock.__mro__:
        if parent.__name__ in _BASES and parent.__module__.startswith("minisweagent."):
            return parent
    raise SwememError(f"swemem.base_model_class: it is not built on one of {', '.join(_BASES)}")


def base_of(stock: type) -> Base:
    return _BASES[builtin_class(stock).__name__]
