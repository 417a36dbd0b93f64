"""The Gaussian process on covariates and location."""
