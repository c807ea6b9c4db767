"""Print a file's expenses, the balances, and who should pay whom."""

import sys
from pathlib import Path

from tally import ledger, money, settle

expenses = ledger.read(Path(sys.argv[1]))
for expense in expenses:
    parts = "  ".join(f"{name} {money.show(cents):>7}" for name, cents in expense.owed().items())
    print(f"{expense.day}  {expense.payer} paid {money.show(expense.cents):>7}  {expense.what:17} {parts}")

balances = ledger.balances(expenses)
print("Balances:", ", ".join(f"{name} {money.show(cents, signed=True)}" for name, cents in balances.items()))
for payment in settle.settle(balances):
    print(f"{payment.debtor} pays {payment.creditor} {money.show(payment.cents)}")
