"""Tables in files. `sources` finds and opens them, and each of `formats` yields frames of cells.

No reader decides what a column means: that is the schema's job.
"""
