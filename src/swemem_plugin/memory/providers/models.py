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
    name = model or ""
    return table.get(name) or table.get(name.partition("/")[2]) or {}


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


def find_window(endpoint: Endpoint) -> int | None:
    """A server of one's own may run a known model with a smaller window, so it is asked first."""
    return served_window(endpoint) or model_info(endpoint.model).get("max_input_tokens")


def served_window(endpoint: Endpoint) -> int | None:
    """The window that vLLM, SGLang or llama.cpp gives in /v1/models."""
    if not endpoint.model:
        return None
    # Where the config gives neither, litellm reaches the server through these variables.
    prefix = provider_of(endpoint.model).upper()
    api_base = endpoint.api_base or os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")
    key = api_key_of(endpoint) or os.environ.get(f"{prefix}_API_KEY")
    if not api_base:
        return None
    import httpx

    try:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        served = httpx.get(f"{api_base.rstrip('/')}/models", headers=headers, timeout=3).json()["data"]
        named = [row for row in served if row["id"] in (endpoint.model, endpoint.model.partition("/")[2])]
        row = (named or served)[0] if named or len(served) == 1 else {}
        # A LoRA adapter's row has no length of its own.
        row = next((parent for parent in served if parent["id"] == row.get("parent")), row)
        return int(row.get("max_model_len") or row["meta"]["n_ctx"])
    except httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError:
        return None


def binds_thinking(endpoint: Endpoint) -> bool:
    """False for models with a manual thinking budget: their blocks survive edits, and the last one is required."""
    if isinstance(thinking := endpoint.kwargs.get("thinking"), dict):
        return thinking.get("type") != "enabled"
    info = model_info(endpoint.model)
    return not info or bool(info.get("supports_adaptive_thinking"))


def cost_of(response: Any) -> float:
    """Zero for a model that litellm has no price for, such as one's own server."""
    return float(getattr(response, "_hidden_params", {}).get("response_cost") or 0)
