"""A restaurant bill: each pays for their own order, and the tip is shared in proportion."""

from splitbill.money import divvy, format_cents


def receipt(orders, tip):
    tips = divvy(tip, list(orders.values()))
    return [f"{name}: {format_cents(cents + tips[at])}" for at, (name, cents) in enumerate(orders.items())]
