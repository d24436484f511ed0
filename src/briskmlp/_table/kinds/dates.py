"""Dates and times of day as people and programs write them, in seconds since 1970."""

import datetime as dt
import functools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..._arrays import Array
from ..._messages import quoted
from .. import zones
from ..cells import Cells, Hints, Objects, Typed
from ..columns import Reading
from ..features import CYCLES, DAY, Number, fit_number
from .scalars import ScalarColumn, present_text, shown_convention, trimmed_texts, with_ascii_digits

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
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(?:\d{4}|\d\d)(?:$|[-_ T,])", re.ASCII)

_RESPELLINGS = [  # each gives a spelling that the patterns above take
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"^([12]\d{3})_?(\d\d)_?(\d\d)(?=[-_ ]\d\d|$)(?<!^\d{8})": r"\1-\2-\3",  # 2024_05_03
        r"^([12]\d{3})(\d\d)(\d\d)(?=[-_ T]\d\d)": r"\1-\2-\3",  # 20240503 14:15
        r"^(\d+[-/.]\w+?[-/.]\d+)(?: ?[-–_@|;/] ?|T)(?=\d\d?[-_:.h]?\d\d)": r"\1 ",
        r"^(\d+[-/.]\w+?[-/.]\d+) (\d\d)[-_]?(\d\d)[-_]?(\d\d)\b": r"\1 \2:\3:\4",  # 14-15-00
        r"^(\d+[-/.]\w+?[-/.]\d+) (\d\d?)[-_h](\d\d)$": r"\1 \2:\3",  # 14h15
        r"(\d\d?)[時时](\d\d)分(?:(\d\d)秒)?$": r"\1:\2:\3",
        r"(?<=\d):$| (?:Uhr|hrs?|h)$": "",
        r" - (?=\d\d?:)": " ",
        r"(?<= )(\d\d?)(?= ?[aApP]\.?[mM]\b)": r"\1:00",  # 3 PM
    }.items()
]
_MIDNIGHT = re.compile(r"(?<=[ T])24(?=:00(?::00)?(?![:.\d]))")
_NUMBER = re.compile(r"-?[0-9]{1,19}(?:\.[0-9]*)?")
_COMPACT = re.compile(r"(?:19|20)\d{6}(?:\d{4}|\d{6})?")  # 20240325, with or without a time
_EARLY = 3652 * DAY  # 1980
_HALF_YEAR = 183 * DAY

#: Seconds, in UTC if there was a zone; and by how many that zone is ahead, or NaN for none.
Moment = tuple[float, float]


@dataclass(frozen=True)
class DateColumn(ScalarColumn):
    """Dates, time stamps and times of day, in seconds since 1970."""

    kind: ClassVar[str] = "datetime"
    title: ClassVar[str] = "Dates"
    parts: ClassVar[Sequence[str]] = ("value", *CYCLES)
    own_types: ClassVar[Sequence[Any]] = (
        ((dt.date, np.datetime64), "M", {"reason": "dates", "zone": None}),
        (dt.time, "", {"reason": "times of day", "zone": None, "time_of_day": True}),
    )

    #: Settles a later "03/04/2024". None when training saw no such dates.
    day_first: bool | None = None
    #: The values are times of day, which become times on 1970-01-01.
    time_of_day: bool = False
    #: Whether time stamps had a zone. None when that is unknown, or only some had.
    zoned: bool | None = None
    #: The clock on which time stamps are read: "" for UTC, a zone's name, or `zones.LOCAL`.
    #: None asks the first reading to choose.
    zone: str | None = ""
    #: Training's offsets from UTC, in minutes.
    offsets: tuple[float, ...] = ()
    #: Training had dates before 1980, whose milliseconds since 1970 look like other numbers.
    early: bool = False

    @classmethod
    def candidates(cls, name: str, sample: list[str]) -> list[Self]:
        return [cls(name, **fields) for _, _, fields in cls.own_types]

    def read(self, cells: Cells, hints: Hints) -> Reading:
        if isinstance(cells, Typed) and cells.array.dtype.kind == "M":
            micros, named = cells.array.view(np.int64), cells.zone
            micros = micros % (DAY * 10**6) if self.time_of_day else micros
            reading = Reading(self, np.where(np.isnat(cells.array), np.nan, micros / 1e6))
            utc = cells.array.view(np.int64) / 1e6
            offsets = zones.offsets_at(utc, named) if named else np.full(len(utc), np.nan)
        else:
            (reading, offsets), named = self._read_objects(cells.objects(), hints), ""
        is_present = ~np.isnan(reading.values)
        present = reading.values[is_present], offsets[is_present]
        if self.zone is None:
            reading.column = _with_zone(reading.column, *present, named)
        _note_zones(reading, *present, named)
        reading.values = _on_the_clock(reading.column, reading.values, offsets)
        return reading

    def read_one(self, value: Any) -> Array | None:
        if value is None:
            return np.array([math.nan])
        if type(value) is not str or self.time_of_day or not _ISO.match(value):
            return None
        if self.missing or not (moment := self.parse(value.strip())):
            return None
        if math.isnan(moment[1]):
            return None if self.zoned else np.array(moment[:1], float)
        is_utc = not (self.zoned is False or self.zone or moment[1])
        return np.array(moment[:1], float) if is_utc else None

    def parse(self, text: str) -> Moment | None:
        """The moment in a text. `day_first` settles a text that has two readings."""
        if not self.time_of_day:
            return self._date(text)
        text = (text if self.legacy else with_ascii_digits(text))[:_LONGEST].lower()
        is_dotted = re.fullmatch(r"\d\d\.\d\d\.\d\d", text)  # 18.30 is a number, 18.30.00 a time
        clock = (_DOTTED_CLOCK if is_dotted else _COLON_CLOCK).fullmatch(text)
        return _clock_seconds(clock) if clock else None

    def shown(self, values: Array) -> Array:
        stamps = (str(moment).replace("T", " ") for moment in np.nan_to_num(values).astype("M8[s]"))
        texts = [t[11:] if self.time_of_day else t.removesuffix(" 00:00:00") for t in stamps]
        return np.where(np.isnan(values), np.nan, np.array(texts, object))

    @property
    def contents(self) -> str:
        return "times" if self.time_of_day else "dates"

    @property
    def note(self) -> str:
        first = "day" if self.day_first else "month"
        text = f"Dates in {quoted(self.name)} have the {first} first."
        return "" if self.day_first is None else text

    def _numbers(self, values: Array) -> list[Number | None]:
        """The date, and its phase in each cycle that it spans more than one turn of."""
        span = 0 if self.time_of_day else np.fmax.reduce(values) - np.fmin.reduce(values)
        cycles = [part for part, (_, period, _) in CYCLES.items() if span > period]
        return [fit_number(self.name, values, part, is_date=True) for part in ("value", *cycles)]

    def _read_objects(self, cells: Objects, hints: Hints) -> tuple[Reading, Array]:
        """The reading in UTC, and each row's offset."""
        order = find_order(() if self.time_of_day else trimmed_texts(cells.values))
        column, doubt = _settled(self, order, hints)
        offsets: list[float] = []

        def seconds(value: Any) -> float | None:
            moment = column._moment(value)
            offsets.append(moment[1] if moment else math.nan)
            return moment[0] if moment else None

        reading = replace(column._parsed(cells, seconds), doubt=doubt)
        if order.ambiguous or any(order.proofs.values()):
            reading.convention = column.day_first, bool(order.ambiguous)
        return reading, cells.per_row(np.array(offsets, float))

    def _moment(self, value: Any) -> Moment | None:
        if (text := present_text(value, self.missing)) is None:
            return math.nan, math.nan
        if isinstance(value, dt.datetime):
            text = value.isoformat()
        if self.time_of_day:
            return self.parse(text) or self._date(text)
        is_number = _NUMBER.fullmatch(text) and not self.legacy
        return _from_number(text, self) if is_number else self._date(text)

    def _date(self, text: str) -> Moment | None:
        moment = _parse_date(text, bool(self.day_first))
        if moment or self.legacy or len(text) > _LONGEST:
            return moment
        respelled, days = _MIDNIGHT.subn("00", with_ascii_digits(text))
        for pattern, replacement in _RESPELLINGS:
            respelled = pattern.sub(replacement, respelled)
        moment = _parse_date(respelled, bool(self.day_first)) if respelled != text else None
        return (moment[0] + days * DAY, moment[1]) if moment else None


ANY_DATE, ANY_TIME = DateColumn(""), DateColumn("", time_of_day=True)


def _with_zone(column: DateColumn, utc: Array, offsets: Array, named: str) -> DateColumn:
    """Choose the clock: UTC where that only shifts every hour alike, and else the local one."""
    seen = np.unique(offsets[~np.isnan(offsets)])
    zone = zones.LOCAL if len(seen) > 1 or (seen.any() and np.isnan(offsets).any()) else ""
    if named and len(utc):
        year = utc.max() + _HALF_YEAR * np.array([0, 0.5, 1, 1.5])  # may have summer time
        zone = named if zone or np.ptp(zones.offsets_at(year, named)) else ""
    early = bool((utc < _EARLY).any())
    return replace(column, zone=zone, offsets=tuple((seen / 60).tolist()), early=early)


def _on_the_clock(column: DateColumn, utc: Array, offsets: Array) -> Array:
    if column.zone == zones.LOCAL or (column.zoned is False and not column.legacy):
        utc = utc + np.nan_to_num(offsets)
    elif column.zone:
        utc = utc + np.where(np.isnan(offsets), 0, zones.offsets_at(utc, column.zone))
    return utc % DAY if column.time_of_day else utc


def _note_zones(reading: Reading, utc: Array, offsets: Array, named: str) -> None:
    """Record whether the stamps have a zone, and doubt those whose hours may mean another thing."""
    column, has_zone = reading.column, ~np.isnan(offsets)
    forms = {form for form in (True, False) if (has_zone == form).any()}
    start = f" Column {quoted(column.name)} has time stamps"
    if column.zoned is None and len(forms) == 1:
        reading.column = replace(column, zoned=forms.pop())
    elif (column.zoned is not None and forms - {column.zoned}) or len(forms) > 1:
        then = {True: ", but had one in training", False: ", but had none in training", None: ""}
        reading.doubt += (
            f"{start} {'without' if column.zoned else 'with'} a zone"
            f"{then[column.zoned] or ' and others without'}, so the hours may be shifted. "
            "Give all a zone, or none."
        )
    elif column.zone == zones.LOCAL:
        if (offsets == 0).any() and 0 not in column.offsets:
            reading.doubt += (
                f"{start} in UTC, but training read each on its local clock, so the hours may be "
                "shifted. Give each its local offset."
            )
    elif not named and (column.zone or any(column.offsets)):
        usual = zones.offsets_at(utc, column.zone) if column.zone else 60 * column.offsets[0]
        if (has_zone & (offsets != 0) & (offsets != usual)).any():
            reading.doubt += (
                f"{start} with another offset than in training. They were read on training's "
                "clock, so their local hours are shifted. If that is meant, give them in UTC."
            )


def _from_number(text: str, column: DateColumn) -> Moment | None:
    """A date such as 20240325, or seconds, ms, µs or ns since 1970, as its size tells."""
    number = float(text)
    is_compact = _COMPACT.fullmatch(text) and not (column.early and len(text) > 8)
    if is_compact and (moment := column.parse(f"{text[:8]}T{text[8:]:0<6}")):
        return moment
    per_second = next((unit for unit in (10**9, 10**6, 1000) if abs(number) >= unit * 10**7), 1)
    if per_second == 1 and column.early and number % (1000 * DAY) == 0:
        per_second = 1000  # whole days near 1970
    elif abs(number) < 1e8:  # more likely a year or a spreadsheet's day
        return None
    return number / per_second, 0.0 if column.zoned else math.nan


def _parse_date(text: str, day_first: bool) -> Moment | None:
    if _ISO.match(text):
        try:
            moment = dt.datetime.fromisoformat(text)
            if (offset := moment.utcoffset()) is None:
                return (moment - _EPOCH).total_seconds(), math.nan
            return (moment - _UTC_EPOCH).total_seconds(), offset.total_seconds()
        except ValueError:
            pass  # such as "2024-03-25 01:30 PM"
    if len(text) > _LONGEST or _VERSION.fullmatch(text):
        return None
    text = _ORNAMENTS.sub("", " ".join(_COLON_AFTER_DATE.sub(r"\1 ", text).lower().split()))
    clock = _COLON_CLOCK.search(text) or _DOTTED_CLOCK.search(text, 1)
    if clock is None:
        within_day: Moment | None = 0.0, math.nan
    else:
        within_day = _clock_seconds(clock)
        before = re.sub("(?<=[0-9日])t$", "", text[: clock.start()])
        text = before.rstrip(" :,") + text[clock.end() :]
    day = _day_number(text, day_first)
    return None if day is None or not within_day else (day * DAY + within_day[0], within_day[1])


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
    offset = 60.0 * ahead if sign or clock["zone"] else math.nan
    return 60 * (60 * hour + minute - ahead) + second, offset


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
    for found in filter(None, map(_YEAR_LAST.match, map(with_ascii_digits, dict.fromkeys(texts)))):
        first, second = int(found[1]), int(found[2])
        if (first > 12) != (second > 12):
            proofs[first > 12] += 1
        elif not ambiguous and first != second and first <= 12:
            ambiguous = found.string
    return Order(proofs, ambiguous)


def _settled(column: DateColumn, order: Order, hints: Hints) -> tuple[DateColumn, str]:
    """Choose the date order: by the user's word, the values, the file, training, or a guess."""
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
