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
