"""Moved to `catalog.py`."""

from newcomer.core.catalog import MISSING, Ids

__all__ = ["MISSING", "Ids"]
