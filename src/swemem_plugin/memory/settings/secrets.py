"""Keeping keys out of what is saved or logged.

A key can stand under any name, so of a model's call options only the texts known to be harmless are kept.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import unquote

MASK = "**********"

_HARMLESS = re.compile(
    r"model|type|effort|\w*_effort|summary|verbosity|stop|tool_choice|api_version|custom_llm_provider|service_tier"
    r"|include|truncation|display|\w*region(_name)?|vertex_location|order|only|sort"
    r"|\w*PAGER|LESS|PIP_PROGRESS_BAR|TQDM_DISABLE|BASH_ENV|(PYTHON)?PATH|HOME|LANG"  # A shell's, not a model's.
)
_ADDRESS = re.compile(r"api_base|\w*url|\w*endpoint")
_OPTIONS = re.compile(r"(\w+_)?kwargs|fallbacks|env|env_variables")
_CARRIES_SECRETS = re.compile(r"headers?$|query$|key$|secret|password|credential|^auth|cookie|token$", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)([^/\s]+)@")
_QUERY_VALUE = re.compile(r"([?&](?:[^=&#\s]*=)?)([^&#\s]+)")
_VARIABLE = re.compile(r"^((?:--env=|-e)?[A-Z_][A-Z0-9_]*=)(.+)", re.DOTALL)
_SHORTEST_SECRET = 6


def without_secrets(options: Any, name: str = "") -> Any:
    """A model's call options, fit to be saved. Numbers and switches stay."""
    if isinstance(options, dict):
        if _CARRIES_SECRETS.search(name):
            return dict.fromkeys(options, MASK)
        return {key: without_secrets(item, str(key)) for key, item in options.items()}
    if isinstance(options, list | tuple):
        return [without_secrets(item, name) for item in options]
    if isinstance(options, str) and (_HARMLESS.fullmatch(name) or _ADDRESS.fullmatch(name) or name == "fallbacks"):
        return _without_login(options)
    is_text = not isinstance(options, bool | int | float | None)
    return MASK if is_text or (options and _CARRIES_SECRETS.search(name)) else options


def config_without_secrets(config: Any, name: str = "") -> Any:
    """A harness's config, or part of one, fit to be saved. Its templates and other plain texts stay."""
    if _OPTIONS.fullmatch(name) or _CARRIES_SECRETS.search(name) or _ADDRESS.fullmatch(name):
        return without_secrets(config, name)
    if name.endswith("_args") and isinstance(config, list):  # A container's, such as [-e, TOKEN=value].
        return [_VARIABLE.sub(rf"\1{MASK}", item) if isinstance(item, str) else item for item in config]
    if isinstance(config, dict):
        return {key: config_without_secrets(item, str(key)) for key, item in config.items()}
    return [config_without_secrets(item) for item in config] if isinstance(config, list) else config


def secrets_in(config: Any) -> set[str]:
    """The texts that `config_without_secrets` hides, for `scrubbed`."""
    hidden = _hidden(config, config_without_secrets(config))
    forms = {form for text in hidden for form in (text, unquote(text), text.rpartition(" ")[2])}
    return {form for form in forms if len(form) >= _SHORTEST_SECRET}


def scrubbed(text: str, secrets: Collection[str]) -> str:
    """The text with each secret starred out. Its length in bytes stays, so a log can be mended in place."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "*" * len(secret.encode(errors="replace")))
    return text


def scrub_error(error: BaseException | None, secrets: Collection[str]) -> None:
    """Star secrets out of an error and its causes. Providers quote a key that they refuse, and harnesses log that."""
    while error:
        error.args = tuple(scrubbed(one, secrets) if isinstance(one, str) else one for one in error.args)
        vars(error).update({name: scrubbed(one, secrets) for name, one in vars(error).items() if isinstance(one, str)})
        error = error.__cause__ or error.__context__


def _without_login(url: str) -> str:
    """A URL without its `user:password@` and the values in its query."""
    return _QUERY_VALUE.sub(rf"\1{MASK}", _LOGIN.sub("", url)) if "://" in url else url


def _hidden(value: Any, masked: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(masked, dict):
        for key in value:
            yield from _hidden(value[key], masked[key])
    elif isinstance(value, list) and isinstance(masked, list):
        for pair in zip(value, masked, strict=True):
            yield from _hidden(*pair)
    elif isinstance(value, str | int) and value != masked:
        text = str(value)
        yield from [text] if masked == MASK else ()
        yield from (login.rpartition(":")[2] for login in _LOGIN.findall(text))
        yield from (match[2] for pattern in (_QUERY_VALUE, _VARIABLE) for match in pattern.finditer(text))
