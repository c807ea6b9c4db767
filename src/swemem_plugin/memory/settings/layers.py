"""Settings for a command, laid over each other: YAML files, and `--set KEY=VALUE`."""

import math
from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import chain
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from swemem_plugin import SwememError
from swemem_plugin.memory.settings import explain

MAX_CONFIG_BYTES = 1_000_000


def load[M: BaseModel](
    model: type[M], layers: Iterable[Mapping[str, Any]], values: Iterable[tuple[str, Any]] = ()
) -> M:
    """Each layer over the one before, and then each dotted key with its value."""
    dotted = [reduce(lambda inner, part: {part: inner}, key.split(".")[::-1], value) for key, value in values]
    try:
        return model.model_validate(reduce(merged, [*layers, *dotted], {}))
    except ValidationError as error:
        raise SwememError(explain(error)) from None


def given(flags: Mapping[str, Any], assignments: Iterable[str] | None) -> list[tuple[str, Any]]:
    """The flags that were passed, under their dotted keys, and each `KEY=VALUE` with its value read as YAML."""
    values = [(key, value) for key, value in flags.items() if value is not None]
    for text in assignments or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise SwememError("--set takes KEY=VALUE.")
        try:
            values.append((key, parse_yaml(value, f"--set {key}")))
        except yaml.YAMLError:
            values.append((key, value))
    return values


def parse_yaml(text: str | bytes, source: str) -> Any:
    """`yaml.safe_load`, but for a text whose aliases expand without bound."""
    sizes: dict[int, float] = {}

    def expanded(node: yaml.Node) -> float:
        if id(node) not in sizes:
            sizes[id(node)] = math.inf  # For an alias inside its own anchor.
            children = node.value if isinstance(node, yaml.SequenceNode) else ()
            children = chain(*node.value) if isinstance(node, yaml.MappingNode) else children
            sizes[id(node)] = 1 + (
                len(node.value) if isinstance(node, yaml.ScalarNode) else sum(map(expanded, children))
            )
        return sizes[id(node)]

    if (root := yaml.compose(text, yaml.SafeLoader)) and expanded(root) > 2 * MAX_CONFIG_BYTES:
        raise SwememError(f"{source} has aliases that expand it past the limit of {MAX_CONFIG_BYTES:,} bytes.")
    return yaml.safe_load(text)


def read_yaml(file: Path) -> dict[str, Any]:
    try:
        if file.stat().st_size > MAX_CONFIG_BYTES:
            raise SwememError(f"{file} is over the limit of {MAX_CONFIG_BYTES:,} bytes.")
        content = parse_yaml(file.read_bytes(), str(file))
    except OSError as error:
        raise SwememError(f"{file}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:  # Its full text quotes the line, which may hold a key.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SwememError(f"{file}, line {line}: {error.problem}.") from None
    except yaml.YAMLError:
        raise SwememError(f"{file} is not text in UTF-8 or UTF-16.") from None
    except RecursionError:
        raise SwememError(f"{file} is nested too deeply.") from None
    if not isinstance(content, dict | None):
        raise SwememError(f"{file} must hold keys and values.")
    return content or {}


def swemem_section(config: dict[str, Any]) -> Any:
    """What stands under `swemem` in either harness's config, or else the whole file."""
    holders = (config.get("agent"), config.get("model"), config)
    return next(
        (holder["swemem"] or {} for holder in holders if isinstance(holder, dict) and "swemem" in holder), config
    )


def merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return {**base, **{key: merged(base.get(key), value) for key, value in over.items()}}
