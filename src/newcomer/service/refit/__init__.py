"""Fitting a served model again, from its file and the store."""
