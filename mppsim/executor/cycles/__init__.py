"""Joins that close a cycle without making its open paths, whose shape `plan.cycles` describes.

`operator.CycleJoin` reads the inputs, `shapes` lists their rows by key, and `intersect` finds the
ends that two lists have in common.
"""
