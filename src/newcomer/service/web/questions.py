"""Moved to `schemas.py`."""

from newcomer.service.web.schemas import Body

__all__ = ["Body"]
