"""Open covariates: the services that hold them, and how an area is fetched from each."""
