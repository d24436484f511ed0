"""Interventional Shapley values of a model's input columns.

A coalition S of columns is worth the mean, over background rows b, of the prediction for the row
that has x's values in S and b's elsewhere. A path goes from one b to x, a column at a time, and a
column's value is the mean of what it changes. As an ensemble is a mean too, each path needs only
one network. `paths` deals out the paths, `walks` walks them, and `values` adds them up.
"""
