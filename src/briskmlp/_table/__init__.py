"""Tables: reading files, deciding what each column is, and encoding it as numbers."""
