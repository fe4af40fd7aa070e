"""A check of the product's own privacy, on a federation that it sets up in one process."""
