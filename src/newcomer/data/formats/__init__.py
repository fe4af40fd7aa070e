"""Kinds of file as sheets. Each is parsed by a library that knows the format."""
