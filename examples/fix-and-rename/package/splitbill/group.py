"""Who has paid what, and who owes whom."""

from collections import Counter

from splitbill.money import divvy


class Group:
    def __init__(self, *people):
        self.people = people
        self.balances = Counter(dict.fromkeys(people, 0))

    def pay(self, payer, cents, weights=None):
        """Record a bill that one person paid for all."""
        self.balances[payer] += cents
        for at, share in enumerate(divvy(cents, weights or [1] * len(self.people))):
            self.balances[self.people[at]] -= share

    def settle(self):
        """Transfers, as (debtor, creditor, cents), that bring every balance to zero."""
        left, transfers = dict(self.balances), []
        while min(left.values()) < 0 < max(left.values()):
            debtor, creditor = min(left, key=left.get), max(left, key=left.get)
            cents = min(-left[debtor], left[creditor])
            left[debtor] += cents
            left[creditor] -= cents
            transfers.append((debtor, creditor, cents))
        return transfers
