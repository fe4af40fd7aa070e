"""The collaborative graph, and gated propagation over it."""
