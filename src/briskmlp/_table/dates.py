"""Dates and times of day as people write them.

The layout of one value is worked out here, and Polars reads all the values that share it.
"""

import re
from dataclasses import dataclass

import polars as pl

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_PARTS = {
    "%Y": r"[12]\d{3}|9999",
    "%y": r"\d\d",
    "%m": r"\d\d?",
    "%d": r"\d\d?",
    "%B": _MONTH,
}
_NAMED_MONTH_LAYOUTS = [
    *(f"%d{mark}%B{mark}{year}" for year in ("%Y", "%y") for mark in ("-", " ", "/", "")),
    *("%B %d, %Y", "%B %d %Y", "%B-%d-%Y", "%d %B, %Y", "%d. %B %Y", "%Y-%B-%d", "%B %Y", "%B-%Y"),
]
_YEAR_FIRST_LAYOUTS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日"]
_CLOCK = re.compile(
    r"\d\d?(?P<mark>[:.])\d\d(?P<seconds>(?P=mark)\d\d(?:\.\d{1,9})?)?(?P<half> ?[ap]m)?"
    r"(?P<zone> ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?))?",
    re.IGNORECASE | re.ASCII,
)
_TWO_PARTS = re.compile(r"\d[-/年]|\.\d+\.|[A-Za-z]{3}[- /]?\d")
_YEAR_LAST = r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.](?:[0-9]{4}|[0-9]{2})(?:$|[ T,])"
_ORNAMENTS = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |([0-9])(?:st|nd|rd|th)\b|(sep)t\b"
_YEAR_1000 = -30_610_224_000_000_000  # in microseconds from 1970
_MAX_LAYOUTS = 60  # tries for one column; ends the search in text that is not dates


def _compiled(layouts: list[str]) -> list[tuple[re.Pattern[str], str]]:
    def pattern(layout: str) -> str:
        return re.sub("%.", lambda part: f"(?:{_PARTS[part[0]]})", re.escape(layout))

    ending = r"(?=$|[ T:]|, )"
    return [(re.compile(pattern(layout) + ending, re.I | re.A), layout) for layout in layouts]


_LAYOUTS = {
    day_first: _compiled(
        _YEAR_FIRST_LAYOUTS
        + [mark.join([*order, year]) for year in ("%Y", "%y") for mark in "/-."]
        + _NAMED_MONTH_LAYOUTS
    )
    for day_first, order in ((True, ("%d", "%m")), (False, ("%m", "%d")))
}


@dataclass(frozen=True)
class Order:
    """What the values of a column show about the order of day and month."""

    #: The order that some values prove, as 25/12/2024 does; None if none or both are proven.
    day_first: bool | None = None
    #: A value that reads either way, such as 03/04/2024; "" if there is none.
    ambiguous: str = ""


def find_order(text: pl.Series) -> Order:
    """Look for proof of the order of day and month in a column of trimmed text."""
    dates = text.filter(text.str.contains(_YEAR_LAST))
    if dates.is_empty():
        return Order()
    dates = dates.unique(maintain_order=True)
    first, second = dates.str.extract_groups(_YEAR_LAST).struct.unnest().cast(pl.Int8)
    day_first, month_first = bool((first > 12).any()), bool((second > 12).any())
    either = dates.filter((first <= 12) & (second <= 12) & (first != second))
    return Order(day_first if day_first != month_first else None, either[0] if len(either) else "")


def looks_like_date(text: str) -> bool:
    """Whether this has the layout of a date. The 31st of February has."""
    if not _TWO_PARTS.search(text[:80]):  # most words and numbers stop here, which is quick
        return False
    return _date_layout(re.sub(_ORNAMENTS, r"\1\2", text[:80]), day_first=True) is not None


def looks_like_time(text: str) -> bool:
    """Whether this has the layout of a time of day."""
    return _time_layout(text) is not None


def parse_iso_dates(text: pl.Series) -> pl.Series | None:
    """The quick way for the usual case: all in one layout, with the year first. Else None."""
    first = next((cell for cell in text.head(100).to_list() if cell), "")
    layout = _date_layout(first, day_first=False) or ""
    if not layout.startswith("%Y-%m"):
        return None
    values = _strptime(text, layout, time_of_day=False)
    return values if values.null_count() == text.null_count() else None


def parse_dates(text: pl.Series, day_first: bool, *, time_of_day: bool = False) -> pl.Series:
    """Read trimmed text as naive Datetime("us"), with null for whatever is not a date.

    Values with a zone are turned to UTC. Times of day fall on 1970-01-01.
    """
    values = pl.Series(text.name, dtype=pl.Datetime("us")).extend_constant(None, len(text))
    rows = text.is_not_null().arg_true()
    pending = text.drop_nulls()
    if pending.str.contains("[a-z]{2}|[A-Z]{3}").any():
        pending = pending.str.replace_all(_ORNAMENTS, "${1}${2}")
    for _ in range(_MAX_LAYOUTS):
        if pending.is_empty():
            break
        layout = _time_layout(pending[0]) if time_of_day else _date_layout(pending[0], day_first)
        unread = pending != pending[0]
        if layout is not None:
            read = _strptime(pending, layout, time_of_day)
            if not read.null_count() and len(read) == len(text):
                return read
            values.scatter(rows, read)
            unread &= read.is_null()
        rows, pending = rows.filter(unread), pending.filter(unread)
    return values


def _strptime(text: pl.Series, layout: str, time_of_day: bool) -> pl.Series:
    if time_of_day:
        text, layout = ("1970-01-01 " + text).alias(text.name), "%Y-%m-%d " + layout
    read = pl.first().str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    micros = text.to_frame("cell").select(read).to_series().to_physical()  # UTC, if zoned
    # %Y also takes a two-digit year, which belongs to another layout.
    if micros.null_count() < len(micros) and micros.min() < _YEAR_1000:  # type: ignore[operator]
        micros = micros.set((micros < _YEAR_1000).fill_null(False), None)
    return micros.cast(pl.Datetime("us")).alias(text.name)


def _date_layout(text: str, day_first: bool) -> str | None:
    if re.fullmatch(r"(?:19|20)\d\d-(?:0[1-9]|1[0-2])", text):
        return "%Y-%m"
    if re.fullmatch(r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d", text):
        return None  # a version number
    for pattern, layout in _LAYOUTS[day_first]:
        if date := pattern.match(text):
            rest = text[date.end() :]
            clock = rest.lstrip(" T:,")
            clock_layout = _clock_layout(clock) if rest else ""
            if clock_layout is not None:
                return layout + rest[: len(rest) - len(clock)] + clock_layout
    return None


def _time_layout(text: str) -> str | None:
    if ":" not in text and not re.fullmatch(r"\d\d\.\d\d\.\d\d", text):
        return None  # 18.30 is a number
    return _clock_layout(text)


def _clock_layout(text: str) -> str | None:
    clock = _CLOCK.fullmatch(text)
    if clock is None:
        return None
    mark, half, zone = clock["mark"], clock["half"], clock["zone"] or ""
    layout = f"{'%I' if half else '%H'}{mark}%M"
    if clock["seconds"]:
        layout += f"{mark}%S%.f"
    if half:
        layout += half[:-2] + "%p"
    return layout + re.sub("[+-].*", "%#z", zone)
