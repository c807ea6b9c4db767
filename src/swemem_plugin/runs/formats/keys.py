"""API keys in a run's messages, as when the agent printed its environment. No export may carry one."""

import re
from collections.abc import Iterator
from typing import Any

from swemem_plugin.memory.settings.secrets import secrets_in

_WORD = re.compile(r"[\w.~+-]{12,}")
"""Anything shorter is a placeholder, such as the "EMPTY" that local servers take."""
_VARIABLE_NAME = re.compile(r"[A-Z]+(_[A-Z]+)+")
# A pattern each, because one that opens with fixed text is searched for many times faster.
_PROVIDER_KEYS = [
    re.compile(pattern)
    for pattern in (
        r"sk-(?<![\w-]sk-)(?=[\w-]*\d)[\w-]{32,}",
        r"hf_(?<!\whf_)[A-Za-z]{34}\b",
        r"AIza[\w-]{35}\b",
        r"gh[pos]_[A-Za-z0-9]{36}\b",
    )
]


def repeats_a_key(config: Any, content: Any) -> bool:
    """Whether `content` holds any of the config's secrets, under whatever name or in whatever URL they are saved."""
    words = (word for secret in secrets_in(config) for word in _WORD.findall(secret))
    keys = {word for word in words if not _VARIABLE_NAME.fullmatch(word)}
    return bool(keys) and any(key in text for text in _strings(content) for key in keys)


def holds_a_provider_key(content: Any) -> bool:
    return any(pattern.search(text) for text in _strings(content) for pattern in _PROVIDER_KEYS)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
