"""Amounts are whole cents, so that nothing is lost to rounding."""


def divvy(cents, weights):
    """Shares in proportion to the weights. Cents that are left over go to the largest remainders."""
    total = sum(weights)
    if total <= 0:
        raise ValueError("The weights must add up to more than 0.")
    shares = [cents * weight // total for weight in weights]
    by_remainder = sorted(range(len(weights)), key=lambda at: -(cents * weights[at] % total))
    for at in by_remainder[: cents - sum(shares)]:
        shares[at] += 1
    return shares


def format_cents(cents):
    sign = "-" if cents < 0 else ""
    return f"{sign}${abs(cents) // 100}.{abs(cents) % 100:02}"
