"""API keys in a run's messages, as when the agent printed its environment. No export may carry one."""

import re
from collections.abc import Iterator
from typing import Any

from swemem_plugin.memory.settings.secrets import secrets_in

_WORD = re.compile(r"[\w.~+-]{12,}")
"""Anything shorter is a placeholder, such as the "EMPTY" that local servers take."""
_VARIABLE_NAME = re.compile(r"[A-Z]+(_[A-Z]+)+")
_PLAIN_NAME = re.compile(r"(title|referer|user.agent|content.type|accept|beta|version|cache_key|author|^query)$")
"""Headers, options and columns that are no secret, whatever they are saved under."""
_RANDOM = re.compile(r"(?<![A-Za-z\d])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20,}")
_COMMIT_OR_IMAGE = re.compile(r"[\da-f]{40}|[\da-f]{64}")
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
    """Whether `content` holds any of the config's keys, under whatever name or in whatever URL they are saved."""
    keys = set(_keys_in(config))
    return bool(keys) and any(key in text for text in _strings(content) for key in keys)


def holds_a_provider_key(content: Any) -> bool:
    return any(pattern.search(text) for text in _strings(content) for pattern in _PROVIDER_KEYS)


def _keys_in(config: Any) -> Iterator[str]:
    """Most of what `secrets_in` hides is a path, commit or image that runs rightly repeat.

    A key is what is named as one, what stands in a URL's login or query, or what looks random.
    """
    hidden = secrets_in(config)
    named = [{name: text} for name, text in _named_texts(config) if not _PLAIN_NAME.search(name)] if hidden else []
    for secret in secrets_in([*named, {"url": list(hidden)}]):
        yield from (word for word in _WORD.findall(secret) if not _VARIABLE_NAME.fullmatch(word))
    for secret in hidden:
        yield from (word for word in _RANDOM.findall(secret) if not _COMMIT_OR_IMAGE.fullmatch(word))


def _named_texts(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text with its own name in lower case. Any header may carry a key, so one is just called "header"."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key, item in value.items():
            is_header = name.endswith(("headers", "query")) and not _PLAIN_NAME.search(key.lower())
            yield from _named_texts(item, "header" if is_header else key.lower())
    elif isinstance(value, list):
        for item in value:
            yield from _named_texts(item, name)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
