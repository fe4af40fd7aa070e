"""A first look at the product: a simulated shop, and one visit to it or to any other."""
