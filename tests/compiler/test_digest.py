"""A version is a hash of RFC 8785 bytes, however they were arrived at."""

import hashlib

import rfc8785
from hypothesis import example, given
from hypothesis import strategies as st

from mas_compiler.ir.codec import digest

# Escapes, and characters on both sides of where UTF-8 and UTF-16 sort differently.
AWKWARD = st.sampled_from('a":\\\n\x00\x1f\x7f\u2028\ud7ff\ue000\uffff\U00010000\U0010ffff')
TEXT = st.text(AWKWARD, max_size=3) | st.text()
WITHOUT_FLOATS = st.recursive(
    st.none() | st.booleans() | st.integers(1 - 2**53, 2**53 - 1) | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=20,
)


@given(WITHOUT_FLOATS)
@example({"\uffff": 1, "\U00010000": 2})
@example({"\uffff": 1, '\U00010000"\U00010000\\': 2})
@example("".join(map(chr, range(0x100))))
def test_the_digest_is_that_of_the_canonical_form(data):
    assert digest(data) == hashlib.sha256(rfc8785.dumps(data)).hexdigest()
