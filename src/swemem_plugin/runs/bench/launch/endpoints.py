"""One small request to each model of a job.

Otherwise SWE-agent retries a missing key in silence for many minutes, and an arm whose summarizer is down runs on the
digest and passes for what it is not.
"""

import re
from collections.abc import Iterator
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.core.budget import initial_budget
from swemem_plugin.memory.providers.models import api_key_of, find_window, load_litellm
from swemem_plugin.memory.providers.summarizer import resolve_endpoint
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.base import Endpoint
from swemem_plugin.runs.bench.launch.job import BatchJob, Finding

_TIMEOUT_SECONDS = 120
_PING = {
    "name": "ping",
    "description": "Check the connection.",
    "parameters": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
}
_TOOL_ADVICE = (
    "Start vLLM with --enable-auto-tool-choice and the model's --tool-call-parser, or use a text action format."
)
# The first pattern found in the error's class and text decides.
_ADVICE = {
    r"Authentication|PermissionDenied|credentials|api.key": (
        "has no key, or its key is refused. Set api_key, or the provider's variable; any text suits an open server."
    ),
    r"Provider NOT provided": "has no provider that litellm knows. Put one in front, such as openai/ or hosted_vllm/.",
    r"Timeout": f"gave no answer in {_TIMEOUT_SECONDS} seconds. See whether its server has finished loading.",
    r"Connection|Cannot connect": "cannot be reached. Start its server, or correct api_base.",
    r"NotFound": "is not found. Check the model's name, and that api_base ends in /v1.",
    r"RateLimit": "is over its rate limit or quota. Wait, or check the account's billing.",
    r"tool.(choice|call)|support tools": f"refuses tools. {_TOOL_ADVICE}",
}
_KEY_LIKE = re.compile(r"(?=[\w-]*\d)[\w-]{20,}")
_asked: dict[tuple[object, ...], Finding] = {}


def check_endpoints(job: BatchJob, agent: Endpoint | None, uses_tools: bool) -> Iterator[Finding]:
    settings = None if job.swemem is None else Settings.parse(job.swemem)
    if agent:
        yield (answered := _ask("agent's model", agent, uses_tools))
        if settings and answered.level == "ok":
            yield _budget(settings, settings.window or job.window or find_window(agent))
    if settings and settings.mode in ("monitor", "background") and (agent or settings.summarizer.model):
        as_text = not uses_tools if settings.monitor.as_text is None else settings.monitor.as_text
        try:
            second = resolve_endpoint(settings.summarizer, agent)
        except SwememError as error:
            yield Finding("second model", "fail", str(error))
        else:
            yield _ask("second model", second, uses_tools=settings.mode == "monitor" and not as_text)


def _budget(settings: Settings, window: int | None) -> Finding:
    budget = initial_budget(settings.budget, window, None)
    if window is None:
        return Finding("budget", "note", f"{budget:,} tokens, in a window of unknown size. Set swemem.window.")
    if budget < (settings.budget or 0):
        return Finding("budget", "note", f"{settings.budget:,} tokens is cut to {budget:,}, to fit the model's window.")
    return Finding("budget", "ok", f"{budget:,} tokens")


def _ask(subject: str, endpoint: Endpoint, uses_tools: bool) -> Finding:
    """Arms share their models, and each is asked once."""
    question = (subject, endpoint.model, endpoint.api_base, endpoint.api_key, repr(endpoint.kwargs), uses_tools)
    if question not in _asked:
        if problem := _problem(endpoint, uses_tools):
            _asked[question] = Finding(subject, "fail", f"{endpoint.model} {problem}")
        else:
            window = f"{size:,} tokens" if (size := find_window(endpoint)) else "unknown"
            does = "answers and calls tools" if uses_tools else "answers"
            _asked[question] = Finding(subject, "ok", f"{endpoint.model} {does}; its window is {window}")
    return _asked[question]


def _problem(endpoint: Endpoint, uses_tools: bool) -> str | None:
    key = api_key_of(endpoint)
    if endpoint.api_key and not key:
        return "has an api_key that names a variable which is not set. Export it."
    request: dict[str, Any] = {
        "drop_params": True,
        **{name: value for name, value in endpoint.kwargs.items() if uses_tools or "tool" not in name},
        "model": endpoint.model,
        "api_base": endpoint.api_base,
        "api_key": key,
        "timeout": _TIMEOUT_SECONDS,
        "messages": [{"role": "user", "content": "Call ping with the text hello." if uses_tools else "Say hello."}],
        **({"tools": [{"type": "function", "function": _PING}]} if uses_tools else {}),
    }
    try:
        reply = load_litellm().completion(**request).choices[0].message
    except Exception as error:
        said = " ".join(f"{type(error).__name__}: {error}".split())
        advice = next((text for sign, text in _ADVICE.items() if re.search(sign, said, re.IGNORECASE)), None)
        # A provider's words can quote a key.
        said = _KEY_LIKE.sub("...", (said.replace(key, "...") if key else said)[:400])
        return advice or f"fails. Check its kwargs and its server's log. {said}"
    return f"answers, but made no tool call. {_TOOL_ADVICE}" if uses_tools and not reply.tool_calls else None
