"""Management zones: maps clustered into a few compact classes."""
