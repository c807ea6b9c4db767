"""The payments that bring every balance to zero."""

from typing import NamedTuple

from tally import money


class Payment(NamedTuple):
    debtor: str
    creditor: str
    cents: int


class Unbalanced(ValueError):
    """Money has appeared or vanished, so no payments can settle the books."""


def settle(balances: dict[str, int]) -> list[Payment]:
    """The largest debtor pays the largest creditor, until nobody owes anything."""
    if difference := sum(balances.values()):
        raise Unbalanced(f"the books are off by {money.show(difference, signed=True)}")
    remaining = {name: cents for name, cents in balances.items() if cents}
    payments = []
    while remaining:
        debtor = min(remaining, key=lambda name: (remaining[name], name))
        creditor = min(remaining, key=lambda name: (-remaining[name], name))
        cents = min(-remaining[debtor], remaining[creditor])
        payments.append(Payment(debtor, creditor, cents))
        remaining[debtor] += cents
        remaining[creditor] -= cents
        remaining = {name: cents for name, cents in remaining.items() if cents}
    return payments
