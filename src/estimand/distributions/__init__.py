"""Drawn distributions, and the functions that turn one set of them into another.

`curves.py` says what a set of curves must state. Each other module is one kind of curve, or one
transformation: remaining life, modes in series, mixtures, peaks, rounding and background mortality.
"""
