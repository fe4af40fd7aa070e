"""HTTP: what a request may say, who may ask, the routes, and what is counted and logged."""
