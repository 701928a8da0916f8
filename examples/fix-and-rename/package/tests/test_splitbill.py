import unittest

from splitbill import Group, divvy, format_cents
from splitbill.receipt import receipt


class SplitBill(unittest.TestCase):
    def test_an_even_split(self):
        self.assertEqual(divvy(900, [1, 1, 1]), [300, 300, 300])

    def test_no_weights(self):
        self.assertRaises(ValueError, divvy, 100, [])

    def test_amounts(self):
        self.assertEqual([format_cents(1205), format_cents(-5)], ["$12.05", "-$0.05"])

    def test_a_receipt(self):
        self.assertEqual(receipt({"Ada": 3000, "Bo": 1000}, tip=400), ["Ada: $33.00", "Bo: $11.00"])

    def test_settling_up(self):
        trip = Group("Ada", "Bo")
        trip.pay("Ada", 1000)
        self.assertEqual(trip.settle(), [("Bo", "Ada", 500)])

    def test_the_books_balance(self):
        trip = Group("Ada", "Bo", "Cy")
        trip.pay("Ada", 1000)
        self.assertEqual(sum(trip.balances.values()), 0)
