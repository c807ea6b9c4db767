"""Dividing an amount among people without losing a cent."""


class BadShares(ValueError):
    """The text does not say who shares an expense."""


def parse(text: str) -> dict[str, int]:
    """Read weights such as "A:2 B C". A name alone has weight 1."""
    weights: dict[str, int] = {}
    for part in text.split():
        name, _, weight = part.partition(":")
        if name in weights:
            raise BadShares(f"{name} is named twice")
        if weight and (not weight.isdigit() or int(weight) == 0):
            raise BadShares(f"{name} needs a positive whole weight")
        weights[name] = int(weight or 1)
    if not weights:
        raise BadShares("nobody shares this expense")
    return weights


def divide(cents: int, weights: dict[str, int]) -> dict[str, int]:
    """Split by weight. Odd cents go to those whom rounding shorted most, and then in name order."""
    total = sum(weights.values())
    exact = {name: cents * weight / total for name, weight in weights.items()}
    parts = {name: int(share) for name, share in exact.items()}
    shorted = sorted(parts, key=lambda name: (parts[name] - exact[name], name))
    for name in shorted[: max(0, cents - sum(parts.values()))]:
        parts[name] += 1
    return parts
