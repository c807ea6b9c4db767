"""Jinja templates, written out as single files that need no network."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from swemem_plugin.files import staged

_LOADER = PackageLoader("swemem_plugin.runs.viewer")
_ENVIRONMENT = Environment(
    loader=_LOADER, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_ENVIRONMENT.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def write_page(
    name: str,
    values: dict[str, Any],
    path: Path,
    *,
    overwrite: bool,
    inputs: Iterable[Path],
    scripts: Sequence[str] = (),
) -> None:
    """Render template `name` to `path`. Its content security policy lets only `scripts` run, and nothing load."""
    script = "\n".join(_LOADER.get_source(_ENVIRONMENT, file)[0] for file in scripts)
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _ENVIRONMENT.get_template(f"{name}.html").render(values, script=script, script_hash=script_hash)
    with staged(path, overwrite=overwrite, inputs=inputs) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")
