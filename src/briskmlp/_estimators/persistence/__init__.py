"""Fitted estimators to and from files."""
