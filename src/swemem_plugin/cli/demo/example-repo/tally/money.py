"""Amounts of money, held as whole cents."""

import re

AMOUNT = re.compile(r"(?P<sign>[-+]?)(?P<units>\d{1,3}(?:,\d{3})*|\d+)(?:\.(?P<cents>\d{1,2}))?")


class BadAmount(ValueError):
    """The text is not an amount of money."""


def parse(text: str) -> int:
    """Read an amount such as 12, -0.5 or 1,234.56, and return its cents."""
    match = AMOUNT.fullmatch(text.strip())
    if match is None:
        raise BadAmount(f"not an amount: {text!r}")
    units = int(match["units"].replace(",", ""))
    cents = int((match["cents"] or "0").ljust(2, "0"))
    total = units * 100 + cents
    return -total if match["sign"] == "-" else total


def show(cents: int, *, signed: bool = False) -> str:
    """Write cents as an amount, with a plus sign too if `signed`."""
    units, rest = divmod(abs(cents), 100)
    sign = "-" if cents < 0 else "+" if signed and cents else ""
    return f"{sign}{units:,}.{rest:02d}"


def percent_of(cents: int, percent: int) -> int:
    """A percentage of an amount, for tips and taxes. Halves round away from zero."""
    whole, rest = divmod(abs(cents) * percent, 100)
    rounded = whole + (rest >= 50)
    return -rounded if cents < 0 else rounded
