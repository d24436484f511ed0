"""Spans of time as programs and people write them, in seconds."""

import re

_SECONDS_IN = {
    name: seconds
    for seconds, names in {
        604_800: "w week weeks",
        86_400: "d day days",
        3600: "h hr hrs hour hours",
        60: "m min mins minute minutes",
        1: "s sec secs second seconds",
        1e-3: "ms millisecond milliseconds",
        1e-6: "us µs microsecond microseconds",
    }.items()
    for name in names.split()
}
_AMOUNT = r"[0-9]+(?:\.[0-9]+)?"
_PART = re.compile(rf"({_AMOUNT}) ?([a-zµ]+)")
_PARTS = re.compile(rf"(-?)((?:{_PART.pattern}(?:,? and |,? ?))+)")  # 1h 30m
_ISO = re.compile(rf"(-?)p((?:{_AMOUNT}[wd])*(?:t(?:{_AMOUNT}[hms])+)?)")  # P1DT30M
_CLOCK = re.compile(  # 2 days 01:30:00, 36:10:05 or 3:45, which is minutes and seconds
    r"(?:(-?[0-9]+) days?,? \+?|(-))?(?:([0-9]+):)?([0-9]+):([0-5][0-9](?:\.[0-9]+)?)"
)


def parse_duration(text: str) -> float | None:
    text = text[:100].lower()
    if clock := _CLOCK.fullmatch(text):
        days, sign, hours, minutes, seconds = clock.groups()
        within_day = 3600 * int(hours or 0) + 60 * int(minutes) + float(seconds)
        return 86_400 * int(days or 0) + (-within_day if sign else within_day)
    if not (found := _ISO.fullmatch(text) or _PARTS.fullmatch(text)):
        return None
    parts = _PART.findall(found[2].replace("dt", "d") if found.re is _ISO else found[2])
    if not parts or any(unit not in _SECONDS_IN for _, unit in parts):
        return None
    total = sum(float(amount) * _SECONDS_IN[unit] for amount, unit in parts)
    return -total if found[1] else total
