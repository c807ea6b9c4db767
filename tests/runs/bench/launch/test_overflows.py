from functools import partial

import pytest

from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.providers.models import load_litellm
from swemem_plugin.runs.bench.launch.overflows import naming_overflows

HISTORY = [{"role": role, "content": "Go on."} for role in ("system", "user", "assistant", "user")]


def ask(*statuses, words="Payload refused."):
    """The server answers with each status in turn. Returns how the call ended, and each request's length."""
    left = iter(statuses)

    def model(request):
        if (status := next(left)) != 200:
            raise Rejected(words, status)
        return {"content": "Done."}

    with Provider(model) as server:
        send = partial(load_litellm().completion, "openai/own", api_base=server.url, api_key="none", max_retries=0)
        try:
            ending = naming_overflows(send)(HISTORY).choices[0].message.content
        except Exception as error:
            ending = type(error).__name__
    return ending, [len(request.messages) for request in server.received]


@pytest.mark.parametrize(("status", "words"), [(400, "Nope."), (413, "Nope."), (400, "At most 5 images.")])
def test_a_prompt_that_only_its_history_makes_unwelcome_has_overflowed(status, words):
    assert ask(status, 200, status, words=words) == ("ContextWindowExceededError", [4, 2, 4])


def test_plain_words_need_no_second_try():
    assert ask(400, words="Past the context size.") == ("ContextWindowExceededError", [4])


def test_a_spent_quota_a_passing_refusal_and_an_outage_are_no_overflow():
    assert ask(400, 400, words="You have reached your usage limit.") == ("BadRequestError", [4, 2])
    assert ask(400, 200, 200) == ("Done.", [4, 2, 4])
    assert ask(400, 200, 503) == ("ServiceUnavailableError", [4, 2, 4])
    assert ask(429, words="Too many tokens.") == ("RateLimitError", [4])
