"""A run as a print layout."""
