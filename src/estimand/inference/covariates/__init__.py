"""The main job with covariates.

A `JointFit` holds what all conditions share, and a `ConditionModel` gives its curves under one.
"""
