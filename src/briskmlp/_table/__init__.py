"""Tables, with NumPy alone: a container's `cells`, the `schema` inferred from them, and typed rows.

X -> containers -> RawTable -> inference -> Schema -> Schema.read -> Table
"""
