"""Where a table lies among a file's rows: its titles, header, footnotes and totals."""
