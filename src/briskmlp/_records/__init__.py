"""Dataclasses as JSON and named arrays, and back: the one way in which any part is stored."""
