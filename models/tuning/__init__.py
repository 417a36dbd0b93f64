"""Choosing covariates and settings, inside the training samples."""
