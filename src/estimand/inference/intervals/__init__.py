"""The ways to find a target's estimate, limits and test. `method.py` has their interface."""
