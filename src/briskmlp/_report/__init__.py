"""HTML pages made from finished results. Nothing is computed here."""
