"""An estimate of what the plugin saved on one run, for the line that ends it."""

from collections.abc import Collection, Sequence
from itertools import accumulate, compress

from swemem_plugin.memory.actions.replies import calls_in
from swemem_plugin.memory.core.events import Call, Spend
from swemem_plugin.memory.core.journal import Journal, rebuild
from swemem_plugin.memory.core.messages import Message, is_from_the_user
from swemem_plugin.memory.providers.bill import Bill
from swemem_plugin.memory.providers.prices import Prices
from swemem_plugin.memory.providers.tokens import count_message


def dollars_saved(
    history: Sequence[Message], journal: Journal, prices: Prices, own_tools: Collection[str]
) -> float | None:
    """Against sending the whole history for the same steps. Negative if the plugin added cost; None without a price.

    Our schemas, guidance and tags, the turns that call `own_tools`, and any second model all count against us.
    """
    if not prices.model:
        return None
    if _was_never_cached(journal):
        prices = prices.without_cache()
    is_stock = _stock_messages(history, own_tools)
    stock_history, stock_lengths = list(compress(history, is_stock)), [0, *accumulate(is_stock)]
    ours, stock = Bill(prices), Bill(prices)
    provider_tokens, own_output = 0, 0.0
    for request in rebuild(history, journal):
        call, tools = request.call, request.tools
        if call.refused and not call.usage.prompt_tokens:
            continue
        ours.add(request.messages, tools)
        provider_tokens += call.size
        if request.reply and not is_stock[call.at]:
            own_output += (call.usage.completion_tokens or count_message(request.reply)) * prices.at(call.size).output
        else:
            stock_tools = [tool for tool in tools if tool.get("function", tool).get("name") not in own_tools]
            stock.add(stock_history[: stock_lengths[call.at]] + call.requery, stock_tools)
    # Both bills are in our own token counts, which the provider's differ from by this ratio.
    ratio = provider_tokens / (ours.cached_tokens + ours.fresh_tokens) if provider_tokens else 1
    second_model = sum(event.cost for event in journal.events if isinstance(event, Spend))
    return (stock.cost - ours.cost) * ratio - own_output - second_model


def _was_never_cached(journal: Journal) -> bool:
    """Whether the provider said of every request that none of it came from a cache, as Claude does without marks."""
    return all(call.usage.cached_tokens == 0 for call in journal.events if isinstance(call, Call) and not call.refused)


def _stock_messages(history: Sequence[Message], own_tools: Collection[str]) -> list[bool]:
    """Whether each message would be there without the plugin: all but the turns that call only our tools."""
    found, in_own_turn = [], False
    for message in history:
        if message["role"] == "assistant":
            calls = calls_in(message)[1]
            in_own_turn = bool(calls) and all(call.name in own_tools for call in calls)
        found.append(not in_own_turn or is_from_the_user(message))
    return found
