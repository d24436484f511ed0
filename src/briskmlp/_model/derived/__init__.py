"""Numeric columns that a model computes from its input columns, before all are encoded.

A new kind is a class here, its fitting in `_training/derived`, and a row in `_model_file/derived`.
"""
