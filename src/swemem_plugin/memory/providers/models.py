"""What litellm and a model's server know about the model. Importing litellm takes seconds, so it waits until needed."""

import json
import os
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from swemem_plugin.memory.settings.base import Endpoint


def load_litellm() -> Any:
    # From litellm 1.114, `import litellm` no longer loads this module, and both harnesses use it unimported.
    import litellm.cost_calculator

    return litellm


def api_key_of(endpoint: Endpoint) -> str | None:
    key = endpoint.api_key.get_secret_value() if endpoint.api_key else None
    return os.environ.get(key[1:].strip("{}")) if key and key.startswith("$") else key


def model_info(model: str | None) -> dict[str, Any]:
    """The model's row in litellm's table of windows and prices, or an empty one."""
    # Once litellm is in use, its table may be newer, and may hold models that the user has registered.
    table = getattr(sys.modules.get("litellm"), "model_cost", None) or _shipped_table()
    route, *rest = (model or "").split("/")
    # A route may be nested, as in bedrock/converse/NAME. A row under the outer route comes before a plain one.
    tails = ["/".join(rest[start:]) for start in range(len(rest))]
    names = [*(f"{route}/{tail}" for tail in tails), *(tails or [route])]
    return next((table[name] for name in names if name in table), {})


def listed_name(endpoint: Endpoint) -> str | None:
    """The model's name in litellm's table. DashScope's models are often reached as OpenAI's, at its address."""
    if "dashscope" in (endpoint.api_base or ""):
        return f"dashscope/{(endpoint.model or '').rpartition('/')[2]}"
    return endpoint.model


@cache
def _shipped_table() -> dict[str, Any]:
    return json.loads(litellm_file("model_prices_and_context_window_backup.json").read_bytes())


def litellm_file(name: str) -> Path:
    """A file that litellm ships, found without importing it."""
    spec = find_spec("litellm")
    assert spec and spec.origin
    return Path(spec.origin).parent / name


def provider_of(model: str) -> str:
    prefix, slash, _ = model.partition("/")
    return prefix if slash else model_info(model).get("litellm_provider", model)


def is_routable(endpoint: Endpoint) -> bool:
    """Whether litellm can tell the model's provider."""
    litellm = load_litellm()
    litellm.suppress_debug_info = True
    try:
        litellm.get_llm_provider(endpoint.model, endpoint.kwargs.get("custom_llm_provider"), endpoint.api_base)
    except litellm.BadRequestError:
        return False
    return True


def find_window(endpoint: Endpoint, configured: int | None = None) -> int | None:
    """The model's window. A server of one's own may run a known model with a smaller one, so it is asked first."""
    holders = (
        endpoint.kwargs,
        endpoint.kwargs.get("options"),
        (endpoint.kwargs.get("extra_body") or {}).get("options"),
    )
    num_ctx = next((holder["num_ctx"] for holder in holders if holder and holder.get("num_ctx")), None)
    given = min(filter(None, (configured, num_ctx and int(num_ctx))), default=None)
    return given or served_window(endpoint) or model_info(listed_name(endpoint)).get("max_input_tokens")


def served_window(endpoint: Endpoint) -> int | None:
    """The window that vLLM, SGLang or llama.cpp gives in /v1/models, or Ollama in /api/ps for a loaded model."""
    import httpx

    if not endpoint.model:
        return None
    # Where the config gives neither, litellm reaches the server through these variables.
    prefix = provider_of(endpoint.model).upper().removesuffix("_CHAT")
    api_base = endpoint.api_base or os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")
    key = api_key_of(endpoint) or os.environ.get(f"{prefix}_API_KEY")
    if not api_base:
        return None
    headers = ({"Authorization": f"Bearer {key}"} if key else {}) | (endpoint.kwargs.get("extra_headers") or {})
    api_base, name = api_base.rstrip("/"), endpoint.model.partition("/")[2]
    try:
        if prefix == "OLLAMA" or ":11434" in api_base:
            loaded = httpx.get(f"{api_base.removesuffix('/v1')}/api/ps", headers=headers, timeout=3).json()["models"]
            return next((int(row["context_length"]) for row in loaded if row["name"] in (name, f"{name}:latest")), None)
        served = httpx.get(f"{api_base}/models", headers=headers, timeout=3).json()["data"]
        named = [row for row in served if row["id"] in (endpoint.model, name)]
        row = (named or served)[0] if named or len(served) == 1 else {}
        # A LoRA adapter's row has no length of its own.
        row = next((parent for parent in served if parent["id"] == row.get("parent")), row)
        return int(row.get("max_model_len") or row["meta"]["n_ctx"])
    except httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError:
        return None


def binds_thinking(endpoint: Endpoint) -> bool:
    """Whether the model binds each thinking block to all before it. Others may need theirs back, so must keep them."""
    thinking = endpoint.kwargs.get("thinking")
    is_manual = isinstance(thinking, dict) and thinking.get("type") == "enabled"
    return bool(model_info(endpoint.model).get("supports_thinking_block_binding")) and not is_manual


def cost_of(response: Any) -> float:
    """Zero for a model that litellm has no price for, such as one's own server."""
    if isinstance(response, dict):  # mini-swe-agent's routers give their own price.
        return float((response.get("usage") or {}).get("cost") or 0)
    return float(getattr(response, "_hidden_params", {}).get("response_cost") or 0)
