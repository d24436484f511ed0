"""Estimators that take a raw table and need no tuning."""
