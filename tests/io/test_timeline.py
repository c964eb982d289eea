from hypothesis import given, strategies as st

from voxfuse.io.timeline import Span, gaps, merged, overlap

spans = st.lists(st.builds(Span, st.integers(0, 30), st.integers(0, 30)), max_size=6)


def covered(spans):
    return {second for second in range(30) for span in spans if span.start <= second < span.end}


def test_touching_spans_become_one():
    assert merged([Span(5, 6), Span(1, 2), Span(2, 3), Span(4, 4)]) == [Span(1, 3), Span(5, 6)]


@given(spans, spans)
def test_spans_combine_like_sets_of_seconds(first, second):
    assert covered(merged(first)) == covered(first)
    assert covered(gaps(first)) == set(range(30)) - covered(first)
    shared = overlap(first, second)
    assert covered(shared) == covered(first) & covered(second)
    assert shared == merged(shared)
