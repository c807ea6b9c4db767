import pytest

from swemem_plugin.memory.core.budget import initial_budget


@pytest.mark.parametrize(
    ("configured", "window", "reply", "budget"),
    [
        (None, None, None, 32_768),
        (None, 200_000, 64_000, 65_536),
        (None, 32_768, None, 28_672),
        (32_768, 32_768, 8_192, 24_576),
        (32_768, 32_768, 32_768, 16_384),
        (100_000, None, None, 100_000),
        (None, 4_096, None, 3_072),
    ],
)
def test_the_budget_leaves_room_for_the_reply(configured, window, reply, budget):
    assert initial_budget(configured, window, reply) == budget
