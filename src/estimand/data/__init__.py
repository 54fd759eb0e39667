"""Samples, and the tables that they are read from."""
