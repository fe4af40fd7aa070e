"""Ids, filters, top-k and the model file, once for every model."""
