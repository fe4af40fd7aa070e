"""A model that learns from a few noisy sums over users, and from the public catalogue."""
