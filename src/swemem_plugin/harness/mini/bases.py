"""How mini's model classes differ. Each hard-codes the bash tool, and takes a longer list in its own way."""

from dataclasses import dataclass
from typing import Any, Literal

from minisweagent.models import get_model_class

from swemem_plugin import SwememError
from swemem_plugin.memory.core.messages import Tool
from swemem_plugin.memory.providers.models import describe_model, load_litellm
from swemem_plugin.memory.settings.base import Endpoint


@dataclass(frozen=True)
class Base:
    api: Literal["chat", "text", "responses"]
    route: Literal["litellm", "openrouter", "requesty", "portkey"]

    def send(self, model: Any, stock_query: Any, messages: list[Any], tools: list[Tool], **options: Any) -> Any:
        if self.api == "text":
            return stock_query(messages, **options)
        if self.api == "responses":
            tools = [{"type": "function", **tool["function"]} for tool in tools]
        if self.route in ("openrouter", "requesty"):
            return stock_query(messages, tools=tools, **options)
        if self.route == "litellm":
            chat, responses = load_litellm().completion, load_litellm().responses
        else:
            chat, responses = model.client.chat.completions.create, model.client.responses.create
        options = {"model": model.config.model_name, "tools": tools, **options}
        return chat(messages=messages, **options) if self.api == "chat" else responses(input=messages, **options)

    def describe(self, config: Any, window: int | None) -> dict[str, Any]:
        """The fields of a `AgentProfile`. A router that litellm cannot reach still names a model that it may know."""
        endpoint = self.endpoint(config)
        named = endpoint or Endpoint(model=config.model_name, kwargs=config.model_kwargs)
        return describe_model(named, window) | {"endpoint": endpoint}

    def endpoint(self, config: Any) -> Endpoint | None:
        """The agent's model as litellm names it, if litellm can reach it."""
        if self.route not in ("litellm", "openrouter"):
            return None
        kwargs = dict(config.model_kwargs)
        return Endpoint(
            model=config.model_name if self.route == "litellm" else f"openrouter/{config.model_name}",
            api_base=kwargs.pop("api_base", None) or kwargs.pop("base_url", None),
            api_key=kwargs.pop("api_key", None),
            kwargs=kwargs,
        )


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
    """Our overlay replaces `model_class`, so a text-based config is known by its action format."""
    if name is None:
        as_text = "action_regex" in config or "mswea_bash_command" in config.get("format_error_template", "")
        name = "litellm_textbased" if as_text else "litellm"
    try:
        return get_model_class("", name)
    except ValueError as error:
        raise SwememError(f"swemem.base_model_class: {error}") from None


def builtin_class(stock: type) -> type:
    """The one of mini's own classes that `stock` is, or is built on."""
    for parent in stock.__mro__:
        if parent.__name__ in _BASES and parent.__module__.startswith("minisweagent."):
            return parent
    raise SwememError(f"swemem.base_model_class: it is not built on one of {', '.join(_BASES)}")


def base_of(stock: type) -> Base:
    return _BASES[builtin_class(stock).__name__]
