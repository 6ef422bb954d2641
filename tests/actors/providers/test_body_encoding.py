import json

from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.providers.channel import Encoder

items = st.lists(st.fixed_dictionaries({"text": st.sampled_from(["a", "é\n", '"'])}), max_size=4)
bodies = st.fixed_dictionaries(
    {"model": st.just("m"), "messages": items, "tools": items | st.none()}
)


@given(st.lists(bodies, max_size=5))
def test_a_body_is_written_the_same_whatever_came_before(several):
    encoder = Encoder()
    for body in several:
        expected = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
        assert encoder.encode(body).decode() == expected
