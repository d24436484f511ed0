"""The kinds of column. Each has a `read(cells, column, hints)` that gives a `Reading`.

A new kind is a module here, a row in READERS and a rule in `inference`.
"""

from . import categories, dates, lists, numbers, texts

READERS = {
    "numeric": numbers.read,
    "datetime": dates.read,
    "categorical": categories.read,
    "text": texts.read,
    "list": lists.read,
}
#: For a table of one row: `read_plain(value, column)` gives the values that `read` would, or None
#: unless it is plain at a glance that `read` would have nothing to settle, remark on or refuse.
PLAIN_READERS = {
    "numeric": numbers.read_plain,
    "datetime": dates.read_plain,
    "categorical": categories.read_plain,
}
