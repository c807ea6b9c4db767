"""Write the table in settings.md from the code: `python docs/settings_table.py`. A test checks that it is current."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from swemem_plugin import Settings

PAGE = Path(__file__).with_name("settings.md")


def rows(section: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from rows(type(field.default), f"{prefix}{name}.")
        else:
            default = "" if field.default in (None, "", {}) else f"`{json.dumps(field.default).strip('"')}`"
            yield f"| `{prefix}{name}` | {default} | {field.description.removesuffix('.')} |\n"


def current_page() -> str:
    table = "".join(["| Key | Default | Meaning |\n|---|---|---|\n", *rows(Settings)])
    return re.sub(r"^\| Key \|.*\n(\|.*\n)*", lambda _: table, PAGE.read_text(), count=1, flags=re.MULTILINE)


if __name__ == "__main__":
    PAGE.write_text(current_page())
