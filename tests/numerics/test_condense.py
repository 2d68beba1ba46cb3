from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from riskstudy.numerics.condense import distinct_counts, tallied

NARROW, WIDE = st.integers(3, 9), st.integers(0, 10**15)
COUNTS = st.one_of(arrays(np.int64, array_shapes(min_dims=2, max_dims=2), elements=each) for each in (NARROW, WIDE))


@given(COUNTS, st.sampled_from([int, float]), st.sampled_from("CF"))
def test_a_tally_is_a_counter_of_each_row(counts, kind, order):
    values, times, places = tallied(np.array(counts, kind, order=order))
    assert (np.take_along_axis(values, places, axis=1) == counts).all()
    for row, own, tally in zip(counts, values, times, strict=True):
        assert list(zip(own[tally > 0], tally[tally > 0], strict=True)) == sorted(Counter(row).items())


@given(COUNTS)
def test_counts_share_a_number_only_if_they_are_equal_and_of_one_group(counts):
    groups = np.arange(counts.shape[1]) % 2
    pairs = list(zip(np.resize(groups, counts.size), counts.flat, strict=True))
    positions, which = distinct_counts(counts, groups)
    assert [pairs[at] for at in positions] == sorted(set(pairs))
    assert [pairs[at] for at in positions[which.ravel()]] == pairs
