"""A spreadsheet's number as its format shows it: 0.995 as 99.5%, or -1200 as ($1,200)."""

import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|[#0?.][#0?,.]*(?:e[+-]0+)?|.', re.IGNORECASE)
_CONDITION = re.compile(r"\[([<>=]+)(-?\d+\.?\d*)\]")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


def format_number(value: float, format: str) -> str:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(format or "General"):
        sections.append([]) if token == ";" else sections[-1].append(token)
    if _CONDITION.search(format):
        tokens, sign = next((each for each in sections if _applies(each, value)), sections[-1]), "-" * (value < 0)
    elif value < 0 and len(sections) > 1:
        tokens = sections[1]
        sign = "" if re.search(r"[-−(▲△]|CR|DR", re.sub(r"\[.*?\]|_.", "", "".join(tokens))) else "-"  # only red
    else:
        tokens, sign = sections[2 if value == 0 and len(sections) > 2 else 0], "-" * (value < 0)
    number = Decimal(f"{abs(value):.15g}") * 100 ** tokens.count("%")
    places = [at for at, token in enumerate(tokens) if re.match(r"\.?[#0?]|general|@", token, re.IGNORECASE)]
    shown = list(map(_literal, tokens))
    if len(places) == 1:
        shown[places[0]] = _digits(number, tokens[places[0]])
    elif places and "/" not in tokens and number == int(number):  # a pattern such as 000-0000
        digits = str(int(number))
        for at in reversed(places):
            cut = 0 if at == places[0] else max(len(digits) - len(tokens[at]), 0)
            shown[at], digits = digits[cut:].zfill(tokens[at].count("0")), digits[:cut]
    elif places or re.search(r"[ymdhs]", "".join(token for token in tokens if len(token) == 1), re.IGNORECASE):
        return f"{value:.15g}"  # a fraction or a date
    text = "".join(shown).strip()
    return text and sign + text


def format_time(value: datetime.date | datetime.timedelta, format: str) -> str | None:
    """A month with no day, or hours past 24. None for a whole date, which is plainest as ISO 8601."""
    codes = re.sub(r'"[^"]*"|\\.|\[[^hm][^\]]*\]', "", format.lower().partition(";")[0])
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        shown = f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}"
        return (f"{shown}:{seconds:02}" if "s" in codes else shown) if "[h" in codes else None
    if re.search("[dh]", codes) or not re.search("[my]", codes):
        return None
    return " ".join([_MONTHS[value.month - 1]] * ("m" in codes) + [str(value.year)] * ("y" in codes))


def _applies(tokens: list[str], value: float) -> bool:
    if not (found := _CONDITION.search("".join(tokens))):
        return True
    return ("<" if value < float(found[2]) else ">" if value > float(found[2]) else "=") in found[1]


def _literal(token: str) -> str:
    if token[0] == "[":
        return token[2:-1].partition("-")[0] if token[1] == "$" else ""
    return "" if token[0] in "_*" else token[1:] if token[0] == "\\" else token.strip('"')


def _digits(number: Decimal, pattern: str) -> str:
    if pattern.lower() in ("general", "@"):
        return f"{float(number):.15g}"
    pattern, scientific, _ = pattern.upper().partition("E")
    whole, _, fraction = pattern.partition(".")
    decimals = len(fraction.replace(",", ""))
    if scientific:
        return f"{float(number):.{decimals}E}"
    number /= 1000 ** (len(pattern) - len(pattern.rstrip(",")))  # each comma at the end stands for thousands
    rounded = number.quantize(Decimal(10) ** -decimals, context=_EXACT)
    left, _, right = f"{rounded:{',' * (',' in whole.rstrip(','))}f}".partition(".")
    left = "" if not number and "0" not in pattern else left.zfill(whole.count("0"))
    return f"{left}.{right.rstrip('0').ljust(fraction.count('0'), '0')}".rstrip(".")
