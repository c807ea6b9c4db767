"""The packaged prompt templates."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


@cache
def _environment() -> Environment:
    loader = PackageLoader("swemem_plugin.memory.providers")
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def render_prompt(name: str, **values: Any) -> str:
    return _environment().get_template(f"{name}.jinja").render(values).strip()
