"""The families of distributions: one short declaration each."""
