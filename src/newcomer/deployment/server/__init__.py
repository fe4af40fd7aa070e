"""The side that holds the catalogue and the shared model, and never a history."""
