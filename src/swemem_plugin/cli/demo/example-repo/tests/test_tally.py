import unittest
from pathlib import Path

from tally import ledger, money, settle, shares


class Money(unittest.TestCase):
    def test_parse(self):
        self.assertEqual([money.parse(text) for text in ("12", "-0.5", "1,234.56")], [1200, -50, 123456])

    def test_show(self):
        self.assertEqual([money.show(-5), money.show(123456, signed=True)], ["-0.05", "+1,234.56"])

    def test_percent(self):
        self.assertEqual([money.percent_of(1005, 10), money.percent_of(-1005, 10)], [101, -101])


class Shares(unittest.TestCase):
    def test_weights(self):
        self.assertEqual(shares.parse("A:2 B"), {"A": 2, "B": 1})

    def test_odd_cents_go_in_name_order(self):
        self.assertEqual(shares.divide(200, shares.parse("C B A")), {"A": 67, "B": 67, "C": 66})

    def test_odd_cents_go_to_the_most_shorted(self):
        self.assertEqual(shares.divide(100, shares.parse("A:1 B:2")), {"A": 33, "B": 67})


class Books(unittest.TestCase):
    def test_payments(self):
        payments = settle.settle({"A": 500, "B": -300, "C": -200})
        self.assertEqual(payments, [("B", "A", 300), ("C", "A", 200)])

    def test_the_trip_settles(self):
        balances = ledger.balances(ledger.read(Path("trip.csv")))
        self.assertEqual(len(settle.settle(balances)), 2)

    def test_a_full_refund_leaves_nobody_owing(self):
        paid, refunded = (ledger.Expense(None, "A", cents, "hire", shares.parse("A B C")) for cents in (100, -100))
        self.assertEqual(ledger.balances([paid, refunded]), {"A": 0, "B": 0, "C": 0})
