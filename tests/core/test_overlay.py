import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from newcomer.core.overlay import Overlay


@given(st.lists(st.tuples(st.sets(st.integers(0, 5)), st.integers(0, 2)), max_size=4))
def test_an_overlay_reads_like_a_table_that_was_copied_and_changed(changes):
    rng = np.random.default_rng(0)
    base = rng.normal(size=(6, 3))
    overlay, table = Overlay(base.copy()), base.copy()
    for edited, appended in changes:
        positions = np.array([*sorted(edited), *range(len(table), len(table) + appended)], int)
        rows = rng.normal(size=(len(positions), 3))
        overlay, table = (
            overlay.with_rows(positions, rows),
            np.resize(table, (len(table) + appended, 3)),
        )
        table[positions] = rows
    assert len(overlay) == len(table)
    assert np.array_equal(overlay.base, base)
    for wanted in rng.permutation(len(table)), np.array([len(table) - 1]):
        assert np.array_equal(overlay[wanted], table[wanted])
        for queries in base, rng.normal(size=(500, 3)):
            np.testing.assert_allclose(overlay.dot(queries, wanted), queries @ table[wanted].T)
