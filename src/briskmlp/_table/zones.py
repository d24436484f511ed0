"""Time zones: their names, and how far their clocks are ahead of UTC."""

import bisect
import datetime as dt
import functools
import re
import zoneinfo

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import quoted

#: As a column's zone: each stamp is read on its own clock, whatever its offset.
LOCAL = "local"

_FIXED = re.compile(r"(?:UTC)?([+-])(\d\d):?(\d\d)")
_WEEK = 7 * 86_400  # no zone changes its clocks and changes them back within one
_FIRST, _LAST = -2_208_988_800, 4_102_444_800  # 1900 and 2100; beyond them no clock changes


def name_of(zone: object) -> str:
    """The name of a zone of zoneinfo, pytz, dateutil, Arrow or Polars, or else "UTC"."""
    name = re.sub(r"^tzfile\('(?:.*zoneinfo/)?(.*)'\)$", r"\1", str(zone))
    offset = zone.utcoffset(None) if isinstance(zone, dt.tzinfo) else None
    name = name if offset is None else str(dt.timezone(offset))
    try:
        _zone(name)
    except InputError:
        return "UTC"
    return name


def _zone(name: str) -> dt.tzinfo:
    try:
        if fixed := _FIXED.fullmatch(name):
            minutes = int(f"{fixed[1]}1") * (60 * int(fixed[2]) + int(fixed[3]))
            return dt.timezone(dt.timedelta(minutes=minutes))
        return dt.UTC if name == "UTC" else zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"The time zone {quoted(name)} is unknown here. Run: pip install tzdata"
        ) from None


@functools.lru_cache(64)
def transitions(name: str) -> tuple[Array, Array]:
    """The moments at which a zone's clocks change, and its offsets before, between and after."""
    zone = _zone(name)

    def offset(moment: int) -> float:
        utc = dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=moment)
        return (utc.astimezone(zone).utcoffset() or dt.timedelta()).total_seconds()

    moments, offsets = [], [offset(_FIRST)]
    for end in () if isinstance(zone, dt.timezone) else range(_FIRST, _LAST, _WEEK):
        if offset(end) == offsets[-1]:
            continue
        week = range(end - _WEEK, end + 1)
        end = week[bisect.bisect(week, False, key=lambda moment: offset(moment) != offsets[-1])]
        moments.append(end)
        offsets.append(offset(end))
    return np.array(moments, float), np.array(offsets)


def offsets_at(utc: Array, name: str) -> Array:
    """The seconds by which the zone is ahead of UTC at each moment."""
    moments, offsets = transitions(name)
    return offsets[moments.searchsorted(utc, "right")]


def in_utc(local: Array, name: str) -> Array:
    """Moments at which the zone's clocks showed these times."""
    return local - offsets_at(local - offsets_at(local, name), name)
