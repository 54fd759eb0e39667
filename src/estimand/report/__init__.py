"""Views of the result objects."""
