"""Interventional Shapley values of a model's input columns.

A coalition S of columns is worth the mean, over background rows b, of the prediction for the row
that has x's values in S and b's elsewhere. `sampling` deals out paths from each b to x, `inputs`
says what each column changes in a network's inputs, `paths` follows them through the network, and
`values` adds them up.
"""
