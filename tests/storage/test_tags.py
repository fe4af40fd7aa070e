import dataclasses

from newcomer.core.stored import Stored
from newcomer.storage import tags
from newcomer.storage.migrations import format_1


def test_each_tag_names_one_stored_class():
    for tag in tags._TYPES:
        kind = tags.type_of(tag)
        assert issubclass(kind, Stored)
        assert dataclasses.is_dataclass(kind)
        assert tags.tag_of(kind) == tag


def test_each_class_of_the_first_format_still_has_a_tag():
    assert set(format_1._TAGS.values()) <= set(tags._TYPES)
