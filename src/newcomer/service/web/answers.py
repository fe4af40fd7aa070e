"""Moved to `schemas.py`."""

from newcomer.service.web.schemas import Counted, Fault, Health, few
from newcomer.service.web.schemas import Written as Stored

__all__ = ["Counted", "Fault", "Health", "Stored", "few"]
