"""Expenses, and the balances that follow from them."""

import csv
from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from tally import money, shares


@dataclass(frozen=True)
class Expense:
    day: date
    payer: str
    cents: int
    what: str
    weights: dict[str, int]

    @property
    def is_refund(self) -> bool:
        return self.cents < 0

    def owed(self) -> dict[str, int]:
        """Each person's part of this expense."""
        return shares.divide(self.cents, self.weights)


def read(path: Path) -> list[Expense]:
    """The expenses in a CSV file, oldest first."""
    expenses = []
    with path.open(newline="", encoding="utf-8") as file:
        for line, row in enumerate(csv.DictReader(file), start=2):
            try:
                day, cents = date.fromisoformat(row["date"]), money.parse(row["amount"])
                expenses.append(Expense(day, row["payer"], cents, row["what"], shares.parse(row["shares"])))
            except ValueError as error:
                raise ValueError(f"{path}, line {line}: {error}") from None
    return sorted(expenses, key=lambda expense: expense.day)


def balances(expenses: list[Expense]) -> dict[str, int]:
    """What each person has paid, less their parts. Positive means that they are owed."""
    totals: Counter[str] = Counter()
    for expense in expenses:
        totals[expense.payer] += expense.cents
        totals.subtract(expense.owed())
    return dict(sorted(totals.items()))


def spent_on(expenses: list[Expense]) -> dict[str, int]:
    """Totals by purpose, largest first."""
    totals: Counter[str] = Counter()
    for expense in expenses:
        totals[expense.what] += expense.cents
    return dict(totals.most_common())
