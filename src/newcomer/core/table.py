"""Moved to `catalog.py`."""

from newcomer.core.catalog import Column, Kind, Table, number_in, values_in

__all__ = ["Column", "Kind", "Table", "number_in", "values_in"]
