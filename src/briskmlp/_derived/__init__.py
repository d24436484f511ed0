"""The kinds of derived column. Each module has one's formula, and the search that fits it.

A new kind is a module, a row here, and its nodes in `_export/encoding.py`.
"""

from . import pairs, statistics
from .text import projection  # noqa: F401 (a model file may hold its kind)

#: Each kind's `propose`, by the name under which networks read its columns.
PROPOSALS = {"pairs": pairs.propose, "statistics": statistics.propose}
