"""Moved to `resolve.py`."""

from newcomer.recommender.resolve import known_cells, written

__all__ = ["known_cells", "written"]
