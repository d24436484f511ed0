"""Seeded tables with every kind of column, in a random order and with random gaps."""

import datetime as dt

import numpy as np
import polars as pl

# The parameters that make use of the two kinds that are never inferred.
NAMED = {"text": ["remark"], "numeric": ["vector"]}
_WORDS = ["late", "broken", "fine", "quick", "refund", "parcel", "never", "lovely", "the", "was"]
_DATE_LAYOUTS = ["%Y-%m-%d", "%d %b %Y", "%Y/%m/%d %H:%M", "%a %b %d %H:%M:%S %Y"]


def features(seed, rows):
    rng = np.random.default_rng(seed)

    def pick(values, rare=()):
        shares = np.array([1.0] * len(values) + [0.01 * len(values)] * len(rare))
        places = rng.choice(len(shares), rows, p=shares / shares.sum())
        return [[*values, *rare][place] for place in places]

    seconds = rng.integers(-(10**8), 2 * 10**9, rows).tolist()
    moments = [dt.datetime(1970, 1, 1) + dt.timedelta(seconds=s) for s in seconds]
    layout = rng.choice(_DATE_LAYOUTS)
    columns = {
        "float": rng.normal(size=rows).round(4),
        "scaled": rng.lognormal(size=rows) * 10.0 ** rng.integers(-20, 14),
        "count": rng.poisson(3, rows),
        "truth": rng.random(rows) < 0.4,
        "level": pick(["Ås", "two words", "a,b", 'say "x"', "=1"], rare=["rare", "rarer"]),
        "declared": pl.Series(pick(["low", "mid", "high"]), dtype=pl.Categorical),
        "postcode": pick(["02139", "00501", "10001", "94110"]),
        "diagnosis": pick([str(code) for code in range(250, 280)], rare=["V63", "E812", "V45"]),
        "reading": pick([f"{n / 8}" for n in range(400)], rare=["unknown"]),
        "account": pick([4_100_000_000_000_000_001 + n for n in range(4)]),
        "price": [f"${value:,.2f}" for value in rng.uniform(0, 5000, rows)],
        "runtime": [f"{value} min" for value in rng.integers(60, 200, rows)],
        "day": [moment.date() for moment in moments],
        "zoned": pl.Series(moments).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
        "written": [moment.strftime(layout) for moment in moments],
        "clock": [moment.time() for moment in moments],
        "span": [dt.timedelta(seconds=abs(s) % 10**6) for s in seconds],
        "remark": [" ".join(rng.choice(_WORDS, rng.integers(1, 9))) for _ in range(rows)],
        "vector": rng.normal(size=(rows, 3)).round(3).tolist(),
        "customer_id": [f"C{row:05}" for row in range(rows)],
        "constant": [7] * rows,
        "empty": pl.Series([None] * rows, dtype=pl.String),
    }
    frame = pl.DataFrame(columns).select(rng.permutation(list(columns)).tolist())
    gaps = {name: rng.random(rows) < rng.choice([0, 0.02, 0.3]) for name in frame.columns}
    gaps["customer_id"][:] = False  # so that no row is blank
    return frame.with_columns(pl.when(pl.Series(~gaps[name])).then(name) for name in frame.columns)


def target(frame, classifies):
    value = frame["float"].fill_null(0) + frame["truth"].fill_null(True)
    labels = pl.Series(np.where(value.rank("ordinal") % 5 < 2, "no", "yes"))
    return (labels if classifies else value).alias("y")


def for_text_files(frame):
    """CSV and JSON have no type for lists of numbers or for spans of time."""
    span, vector = pl.col("span").dt.total_seconds(), pl.col("vector").cast(pl.List(pl.String))
    return frame.with_columns(span, vector="[" + vector.list.join(", ") + "]")
