"""The kinds of column, each a subclass of `Column` in a module of its own.

A new kind also needs its rule in `inference`, and its input in `_export/inputs.py`.
"""
