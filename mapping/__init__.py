"""Fitting, mapping and explaining in memory. Jobs and the Python API both call this."""
