"""A model file and the store's changes to it, in memory, so that a list needs no database."""
