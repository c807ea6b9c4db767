from hypothesis import given
from hypothesis import strategies as st

from swemem_plugin.memory.providers.meter import Meter
from swemem_plugin.memory.providers.tokens import IMAGE_TOKENS, clip_text, count_message, count_text
from tests.support.models import filler


def test_counts_are_cl100k_over_text_and_decoded_arguments():
    call = {"function": {"name": "bash", "arguments": '{"command": "hello\\nworld"}'}}

    assert count_message({"content": "hello world", "tool_calls": [call]}) == 4 + 2 + 3
    assert count_message({"content": None}) == 4
    assert count_message({"content": [{"type": "image_url", "image_url": {"url": "x" * 9999}}]}) == 4 + IMAGE_TOKENS


def test_text_that_breaks_tiktoken_is_counted():
    assert all(count_text(text) > 0 for text in ("<|endoftext|>", "\ud800", " " * 5_000_000, "a" * 5_000_000))


@given(
    st.lists(st.sampled_from(["word ", "\n", "中文", "=" * 50, " " * 99]), max_size=300).map("".join),
    st.integers(10, 200),
)
def test_a_clipped_text_fits_and_keeps_both_ends(text, limit):
    clipped = clip_text(text, limit, "\n[cut]\n")
    start, _, end = clipped.partition("\n[cut]\n")

    assert count_text(clipped) <= limit + 2
    assert text.startswith(start)
    assert text.endswith(end)


def test_the_meter_starts_from_the_report_and_ignores_an_implausible_one():
    meter, first = Meter([]), [{"role": "user", "content": filler(1000)}]
    count = count_message(first[0])

    meter.calibrate(first, 3)
    assert meter.estimate(first) == count
    meter.calibrate(first, 2 * count)
    assert meter.estimate(first) == meter.ceiling(first) == 2 * count
    assert meter.ceiling(first * 2) > meter.estimate(first * 2) == 4 * count
