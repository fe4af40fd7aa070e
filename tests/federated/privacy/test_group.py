"""How many nodes a sum needs, and how they share out its noise."""

from dataclasses import replace

import pytest

from federated.deployment.loopback import keys_for
from newcomer.federated.deployment.keys import ServerKeys, make_keys
from newcomer.federated.deployment.server import group_of
from newcomer.federated.privacy.group import Group


@pytest.mark.parametrize("size", [*range(3, 20), 100])
def test_whoever_drops_out_or_colludes_the_honest_nodes_give_all_the_noise(size):
    group, _ = keys_for(size)
    assert group.protects()
    assert 2 * group.quorum - size > group.colluders
    for present in range(group.quorum, size + 1):
        needed = group.needed_for_noise(present)
        assert group.quorum <= needed <= present
        assert needed - group.colluders >= group.honest(present)
        # A peer needs no help to know its own noise.
        assert needed - 1 >= group.honest(present)


@pytest.mark.parametrize(
    ("size", "present", "factor", "needed"),
    [
        (3, 3, 1.225, 3),
        (4, 4, 1.155, 4),
        (5, 5, 1.118, 5),
        (6, 6, 1.095, 6),
        (12, 12, 1.095, 11),
        (12, 10, 1.095, 10),
        (24, 24, 1.095, 22),
    ],
)
def test_the_noise_as_a_multiple_of_a_curator_s(size, present, factor, needed):
    group, _ = keys_for(size)
    assert (present / group.honest(present)) ** 0.5 == pytest.approx(factor, abs=5e-4)
    assert group.needed_for_noise(present) == needed


@pytest.mark.parametrize("listed", range(3, 24))
def test_listing_fewer_keys_allows_for_no_fewer_colluders(listed):
    whole, _ = keys_for(24)
    fewer = Group(dict(list(whole.certificates.items())[:listed]))
    assert fewer.colluders == whole.colluders == 2
    safe = [n for n in range(1, listed + 1) if replace(fewer, quorum=n).protects()]
    # Three honest nodes are in each sum, and any two quorums have one in common.
    assert safe == [n for n in range(1, listed + 1) if n - 2 >= 3 and 2 * n - listed > 2]


def test_keys_that_are_added_raise_the_allowance_and_revoking_does_not_lower_it(tmp_path):
    make_keys(tmp_path, 5)
    assert group_of(ServerKeys.read(tmp_path)).colluders == 0
    make_keys(tmp_path, 18)
    for number in range(6, 18):
        (tmp_path / f"node-{number}.pub").unlink()
    group = group_of(ServerKeys.read(tmp_path))
    assert (len(group), group.colluders, group.quorum) == (6, 2, 5)

    for number in (4, 5):
        (tmp_path / f"node-{number}.pub").unlink()
    assert not group_of(ServerKeys.read(tmp_path), 4).protects()
    assert group_of(ServerKeys.read(tmp_path)).quorum == 1
