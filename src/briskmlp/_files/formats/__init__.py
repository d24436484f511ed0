"""One reader for each file format. Each yields frames of cells: text, or the format's own types."""
