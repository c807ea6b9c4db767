from swemem_plugin.memory.providers.bill import Bill
from swemem_plugin.memory.providers.prices import Prices, Rates
from swemem_plugin.memory.providers.tokens import count_tools

A, B, C = ({"role": "user", "content": text} for text in "abc")
TOOLS = [{"type": "function", "function": {"name": "recall"}}]


def test_an_edit_misses_the_cache_from_there_on_and_a_change_of_tools_misses_all():
    bill, cached = Bill(Prices(), lambda message: 100), []
    for messages, tools in [([A, B], []), ([A, B, C], []), ([A, C], []), ([A, C], TOOLS), ([A, C, B], TOOLS)]:
        before = bill.cached_tokens
        bill.add(messages, tools)
        cached.append(bill.cached_tokens - before)
    assert cached == [0, 200, 100, 0, 200 + count_tools(TOOLS)]


def test_each_request_is_charged_in_its_own_tier():
    bill = Bill(Prices((Rates(1, 10, 50), Rates(2, 20, 70, above=150))), lambda message: 100)
    bill.add([A], output=1)
    bill.add([A, B], output=1)
    assert bill.cost == (1_000 + 50) + (200 + 2_000 + 70)
