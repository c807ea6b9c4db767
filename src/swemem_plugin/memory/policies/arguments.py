"""Reading the arguments of a model's call to one of our tools."""

from typing import Any


class Refused(Exception):
    """The call changes nothing. The message tells the model what to mend."""


def whole_number(arguments: dict[str, Any], name: str) -> int:
    """A number, which models write as 3, "3" or 3.0."""
    try:
        return int(str(arguments[name]).strip().removesuffix(".0"))
    except ValueError:
        raise Refused(f"{name} must be a whole number") from None


def text(arguments: dict[str, Any], name: str) -> str:
    """A string, which some models send as a list of lines."""
    value = arguments[name]
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    if not isinstance(value, str):
        raise Refused(f"{name} must be a string")
    return value
