"""Dates and times of day as people and programs write them, in seconds since 1970."""

import datetime as dt
import functools
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._arrays import Array
from ..._messages import quoted
from ..cells import Cells, Objects, Typed, text_of
from ..columns import Column, Hints
from .reading import Reading, parsed, shown_convention, trimmed_texts

DAY = 86_400
_LONGEST = 100  # characters
_EPOCH, _UTC_EPOCH = dt.datetime(1970, 1, 1), dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PARTS = {
    "%Y": r"(?P<year>[12]\d{3}|9999)",
    "%y": r"(?P<year>\d\d)",
    "%m": r"(?P<month>\d\d?)",
    "%d": r"(?P<day>\d\d?)",
    "%B": r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?"
    r"|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?",
}
_LAYOUTS = [  # of the date alone; with the year last, "%d" and "%m" may be either way round
    re.compile(re.sub("%.", lambda part: _PARTS[part[0]], layout), re.ASCII)
    for layout in (
        *(mark.join(["%Y", "%m", "%d"]) for mark in ("-", "/", r"\. ?", ":")),
        *(mark.join(["%d", "%m", y]) for y in ("%Y", "%y") for mark in ("/", "-", r"\. ?")),
        *(mark.join(["%d", "%B", y]) for y in ("%Y", "%y") for mark in ("-", " ", "/", "")),
        *("%B %d,? %Y", "%B-%d-%Y", r"%d\.? %B,? %Y", "%Y[- ]%B[- ]%d", "%B[- ]%Y"),
        *("%Y年%m月%d日", r"(?P<year>(?:19|20)\d\d)-(?P<month>0[1-9]|1[0-2])"),
    )
]
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2}
_ZONE_HOURS |= {"eest": 3, "msk": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "edt": -4}
_ZONE_HOURS |= {"est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_CLOCK = (
    r"(?<!\d)(?P<hour>\d\d?)MARK(?P<minute>\d\d)(?:MARK(?P<second>\d\d(?:[.,]\d{1,9})?))?(?!\d)"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r"(?: ?(?:utc|gmt)?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?: [a-z]{3,4}\b)?"
    rf"| ?(?P<zone>{'|'.join(_ZONE_HOURS)})\b)?"
)
_COLON_CLOCK = re.compile(rf"(?<!\d\d\d:\d\d:)(?!\d\d:\d\d \d\d:){_CLOCK}".replace("MARK", ":"))
_DOTTED_CLOCK = re.compile(rf"(?:^|(?<=[ t])){_CLOCK}$".replace("MARK", r"\."))
_ORNAMENTS = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(?<=\d)(?:st|nd|rd|th)\b"
    r"| at(?= )| ?[(\[].*[)\]]$"
)
_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d(?:[T ]\d\d(?!\.)|$)|[12]\d{7}T\d{4}|[12]\d{3}-W\d\d-\d$")
_COLON_AFTER_DATE = re.compile(r"^([^:\s]{6,}):(?=\d\d:\d\d:\d\d)")  # as in web servers' logs
_VERSION = re.compile(r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(?:\d{4}|\d\d)(?:$|[ T,])", re.ASCII)

Moment = tuple[float, bool]  # seconds, in UTC if there was a zone; and whether there was


def read(cells: Cells, column: Column, hints: Hints) -> Reading:
    if isinstance(cells, Typed) and cells.array.dtype.kind == "M":
        micros = cells.array.view(np.int64)
        micros = micros % (DAY * 10**6) if column.time_of_day else micros
        reading = Reading(column, np.where(np.isnat(cells.array), np.nan, micros / 1e6))
        zones = {cells.zoned} if not np.isnan(reading.values).all() else set()
    else:
        reading, zones = _read_objects(cells.objects(), column, hints)
    if column.zoned is None and len(zones) == 1:
        reading.column = replace(reading.column, zoned=zones.pop())
    elif (column.zoned is not None and zones - {column.zoned}) or len(zones) > 1:
        then = {True: ", but had one in training", False: ", but had none in training", None: ""}
        reading.doubt += (
            f" Column {quoted(column.name)} has time stamps {'without' if column.zoned else 'with'}"
            f" a zone{then[column.zoned] or ' and others without'}. Those with a zone are read in "
            "UTC and the others as written, so the hours may be shifted. Give all a zone, or none."
        )
    return reading


def read_plain(value: Any, column: Column) -> Array | None:
    if value is None:
        return np.array([math.nan])
    if type(value) is not str or column.time_of_day or not _ISO.match(value):
        return None
    moment = None if column.missing else parse_date(value.strip())
    return np.array([moment[0]], float) if moment and column.zoned in (None, moment[1]) else None


def _read_objects(cells: Objects, column: Column, hints: Hints) -> tuple[Reading, set[bool]]:
    order = find_order(() if column.time_of_day else trimmed_texts(cells.values))
    column, doubt = _settled(column, order, hints)
    zones: set[bool] = set()

    def seconds(value: Any) -> float | None:
        text = text_of(value)
        if text is None or column.marks_as_missing(text := text.strip()):
            return math.nan
        if isinstance(value, dt.datetime):
            text = value.isoformat()
        moment = parse_time(text) if column.time_of_day else None
        if moment is None and (moment := parse_date(text, bool(column.day_first))) is None:
            return None
        zones.add(moment[1])
        return moment[0] % DAY if column.time_of_day else moment[0]

    reading = parsed(cells, column, seconds)
    reading.doubt, reading.ambiguous = doubt, bool(order.ambiguous)
    reading.proven = any(order.proofs.values())
    return reading, zones


def parse_date(text: str, day_first: bool = False) -> Moment | None:
    """Text with one possible reading gets it, and `day_first` settles that which has two."""
    if _ISO.match(text):
        try:
            moment = dt.datetime.fromisoformat(text)
            zoned = moment.tzinfo is not None
            return (moment - (_UTC_EPOCH if zoned else _EPOCH)).total_seconds(), zoned
        except ValueError:
            pass  # such as "2024-03-25 01:30 PM"
    if len(text) > _LONGEST or _VERSION.fullmatch(text):
        return None
    text = _ORNAMENTS.sub("", " ".join(_COLON_AFTER_DATE.sub(r"\1 ", text).lower().split()))
    clock = _COLON_CLOCK.search(text) or _DOTTED_CLOCK.search(text, 1)
    if clock is None:
        within_day: Moment | None = 0.0, False
    else:
        within_day = _clock_seconds(clock)
        text = (
            re.sub("(?<=[0-9日])t$", "", text[: clock.start()]).rstrip(" :,") + text[clock.end() :]
        )
    day = _day_number(text, day_first)
    return None if day is None or not within_day else (day * DAY + within_day[0], within_day[1])


def parse_time(text: str) -> Moment | None:
    """A time of day. 18.30 is a number, and 18.30.00 a time."""
    text = text[:_LONGEST].lower()
    dotted = _DOTTED_CLOCK.fullmatch(text) if re.fullmatch(r"\d\d\.\d\d\.\d\d", text) else None
    clock = _COLON_CLOCK.fullmatch(text) or dotted
    return _clock_seconds(clock) if clock else None


def _clock_seconds(clock: re.Match[str]) -> Moment | None:
    hour, minute = int(clock["hour"]), int(clock["minute"])
    second = float((clock["second"] or "0").replace(",", "."))
    if hour > (12 if clock["half"] else 23) or minute > 59 or second >= 61:
        return None
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    ahead = 60 * _ZONE_HOURS.get(clock["zone"], 0)
    if sign := clock["sign"]:
        ahead = int(f"{sign}1") * (60 * int(clock["hours"]) + int(clock["minutes"] or 0))
    return 60 * (60 * hour + minute - ahead) + second, bool(sign or clock["zone"])


@functools.lru_cache(1 << 15)
def _day_number(text: str, day_first: bool) -> int | None:
    found = next(filter(None, (layout.fullmatch(text) for layout in _LAYOUTS)), None)
    if found is None:
        return None
    year, day, name = int(found["year"]), int(found.groupdict().get("day", 1)), found["month"]
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    if _YEAR_LAST.match(text) and (month > 12 or (day <= 12 and not day_first)):
        day, month = month, day
    year += 0 if year >= 100 else 1900 if year >= 70 else 2000
    try:
        return (dt.datetime(year, month, day) - _EPOCH).days
    except ValueError:
        return None


@dataclass(frozen=True)
class Order:
    """What some texts show of the order of day and month."""

    proofs: dict[bool, int]  # for day first and not, the dates that fit no other, as 25/12/2024
    ambiguous: str  # a text that reads either way, such as 03/04/2024; "" if there is none


def find_order(texts: Iterable[str]) -> Order:
    proofs, ambiguous = {True: 0, False: 0}, ""
    for found in filter(None, map(_YEAR_LAST.match, dict.fromkeys(texts))):
        first, second = int(found[1]), int(found[2])
        if (first > 12) != (second > 12):
            proofs[first > 12] += 1
        elif not ambiguous and first != second and first <= 12:
            ambiguous = found.string
    return Order(proofs, ambiguous)


def _settled(column: Column, order: Order, hints: Hints) -> tuple[Column, str]:
    """The user's word decides the order; then the values, the file, training, and a guess."""
    trained, name, doubt = column.day_first, quoted(column.name), ""
    shown = shown_convention(order.proofs, trained is not None, hints)
    known = (hints.day_first, shown, hints.file_day_first, trained)
    day_first = next((choice for choice in known if choice is not None), None)
    if order.ambiguous and day_first is None:
        day_first = hints.continental or hints.file_decimal == "," or "." in order.ambiguous[:3]
        doubt = f"Dates such as {quoted(order.ambiguous)} in column {name} are ambiguous, and"
    elif order.ambiguous and hints.day_first is None:
        changed = trained not in (None, day_first) and not hints.is_file
        if changed or order.proofs[not day_first]:
            others = "than in training" if trained is not None else "in some rows"
            doubt = (
                f"Column {name} has day and month in another order {others}; dates such as "
                f"{quoted(order.ambiguous)}"
            )
    if doubt:
        doubt += (
            f" were read with the {'day' if day_first else 'month'} first. Settle it with "
            "--day-first or --month-first (in Python, with day_first=)."
        )
    return column if day_first == trained else replace(column, day_first=day_first), doubt
