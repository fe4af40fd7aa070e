"""Statistics that follow every event with no training, and the plain models made of them."""
