"""These names have moved."""

from newcomer.models.content import MOST_OLD_ITEMS, ContentRidge, ItemContent

__all__ = ["MOST_OLD_ITEMS", "ContentRidge", "ItemContent"]
