"""Numbers as people write them: 1,234.5 and 1.234,5 and $12 and 7% and (3.50)."""

from dataclasses import dataclass

import polars as pl

CURRENCY = r"(?:R\$|US\$|[$€£¥₹₩₽₺]|\b(?:USD|EUR|GBP|CHF)\b)"
_GROUPING = "[ \u00a0\u202f\u2009'’]"  # groups digits under either decimal mark
_INFINITY = r"^[+-]?(?i:inf|infinity)$"
EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def _grammar(decimal: str, *groupings: str) -> str:
    whole = "|".join(["[0-9]+", rf"[1-9][0-9]{{0,2}}(?:{_GROUPING}[0-9]{{3}})+", *groupings])
    return rf"^[+-]?(?:(?:{whole})(?:{decimal}[0-9]*)?|{decimal}[0-9]+)(?:[eE][+-]?[0-9]+)?$"


_INDIAN_GROUPS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_WITH_POINT = _grammar(r"\.", r"[1-9][0-9]{0,2}(?:,[0-9]{3})+", _INDIAN_GROUPS)
_WITH_COMMA = _grammar(",", r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+")


@dataclass(frozen=True)
class Marks:
    """What the values of a column show about its decimal mark."""

    #: The mark that some values prove, as 1,5 and 1,234.5 do; "" if none or both are proven.
    decimal: str = ""
    #: A value that reads either way, such as 1,234; "" if there is none.
    ambiguous: str = ""
    #: Which of the point and the comma occur in numbers.
    seen: str = ""


def find_marks(text: pl.Series) -> Marks:
    """Look for proof of the decimal mark in a column of text."""
    bare = _bare(text.filter(text.str.contains("[.,]")))
    if bare.is_empty():
        return Marks()
    point, comma = bare.str.contains(_WITH_POINT), bare.str.contains(_WITH_COMMA)
    proven = [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
    numbers, either = bare.filter(point | comma), bare.filter(bare.str.contains(EITHER_WAY))
    return Marks(
        decimal=proven[0] if len(proven) == 1 else "",
        ambiguous=either[0] if len(either) else "",
        seen="".join(mark for mark in ".," if numbers.str.contains(mark, literal=True).any()),
    )


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Read trimmed text as Float64, with null for whatever is not a number.

    A value with one possible reading gets it. `decimal` settles those that have two.
    """
    cell = pl.first()
    point = pl.when(cell.str.contains(f"{_WITH_POINT}|{_INFINITY}")).then(
        cell.str.replace_all(f",|{_GROUPING}", "")
    )
    comma = pl.when(cell.str.contains(_WITH_COMMA)).then(
        cell.str.replace_all(rf"\.|{_GROUPING}", "").str.replace(",", ".", literal=True)
    )
    plain = pl.coalesce(comma, point) if decimal == "," else pl.coalesce(point, comma)
    values = _bare(text).to_frame("cell").select(plain.cast(pl.Float64, strict=False)).to_series()
    percent = text.str.ends_with("%")
    if percent.any():
        values = (values / 100).zip_with(percent.fill_null(False), values)
    return values.alias(text.name)


def _bare(text: pl.Series) -> pl.Series:
    """Without currency or percent sign, and with a plain leading minus."""
    text = text.str.strip_chars()
    if not text.str.contains(r"[^0-9.,eE+\- ]|-$").any():
        return text
    bare = (
        pl.first()
        .str.replace("^[−–]", "-")
        .str.replace(rf"^([(+-]?)\s*{CURRENCY}\s*|\s*(?:{CURRENCY}|%)(\)?)$", "${1}${2}")
        .str.replace(r"^\(([0-9.,][^()]*)\)$|^([0-9.,]+)-$", "-${1}${2}")
    )
    return text.to_frame("cell").select(bare).to_series()
