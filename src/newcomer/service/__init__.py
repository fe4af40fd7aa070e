"""Serving a model: what is stored (`store`), what is served (`live`), and the routes (`web`)."""
