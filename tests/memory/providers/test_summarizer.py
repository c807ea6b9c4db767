import socket
import subprocess
import sys
import threading

import pytest

from swemem_plugin import SwememError
from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.providers.models import api_key_of
from swemem_plugin.memory.providers.summarizer import (
    Answer,
    Summarizer,
    SummarizerError,
    SummarizerOverflow,
    resolve_endpoint,
)
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.base import Endpoint
from swemem_plugin.memory.settings.second_model import SummarizerSettings
from tests.support.second_model import PATIENCE, eventually, reach, settle

HELLO = [{"role": "user", "content": "Hello."}]
AGENT_KEY = "sk-agent-secret"


def say(text):
    return lambda request: {"content": text}


def client(provider, **settings):
    return Summarizer(SummarizerSettings(**reach(provider, **settings)))


def ask(summarizer, messages=HELLO):
    return summarizer.wait(summarizer.ask(messages, "test", max_tokens=50))


def agent_at(provider, **kwargs):
    kwargs = {"extra_headers": {"x-token": AGENT_KEY}, **kwargs}
    return Endpoint(model="openai/large", api_base=provider.url, api_key=AGENT_KEY, kwargs=kwargs)


def test_an_answer_is_paid_for_once():
    with Provider(say("<think>Hmm.</think>\nHi.")) as provider:
        summarizer = client(provider, model="openai/gpt-4o-mini")
        assert ask(summarizer).text == "Hi."
    [request], [spend] = provider.received, summarizer.take_spends(at=7)
    assert (request.body["temperature"], request.body["max_tokens"]) == (0, 50)
    assert (spend.at, spend.purpose, spend.usage.prompt_tokens) == (7, "test", request.tokens)
    assert spend.cost > 0
    assert summarizer.take_spends() == []


def test_prices_may_be_given_for_ones_own_server():
    prices = {"input_cost_per_token": 1.0, "output_cost_per_token": 0.0}
    with Provider(say("Hi.")) as provider:
        ask(summarizer := client(provider, model="hosted_vllm/priced", kwargs=prices))
    assert summarizer.take_spends()[0].cost == provider.received[0].tokens


def test_a_reasoning_model_has_room_to_think():
    with Provider(say("Hi.")) as provider:
        ask(client(provider, model="openai/gpt-5-mini"))
    assert provider.received[0].body["max_completion_tokens"] > 8_000


@pytest.mark.parametrize("thought", [{"content": "<think>So"}, {"content": None, "reasoning_content": "So"}])
def test_an_unknown_model_that_is_cut_off_while_thinking_gets_that_room_too(thought):
    def model(request):
        return {"content": "Hi."} if request.body["max_tokens"] > 50 else thought | {"finish_reason": "length"}

    with Provider(model) as provider:
        summarizer = client(provider, window=4_000)
        assert [ask(summarizer).text, ask(summarizer).text] == ["Hi.", "Hi."]
    assert [request.body["max_tokens"] for request in provider.received] == [50, 1_050, 1_050]
    assert len(summarizer.take_spends()) == 3
    assert summarizer.wait(summarizer.find_window()) == 3_000


def test_the_default_is_the_agents_model_without_its_sampling():
    with Provider(say("Hi.")) as provider:
        ask(Summarizer(SummarizerSettings(), agent_at(provider, max_tokens=9, stop=["```"], seed=3)))
    [request] = provider.received
    assert (request.headers["authorization"], request.headers["x-token"]) == (f"Bearer {AGENT_KEY}", AGENT_KEY)
    assert (request.body["model"], request.body["max_tokens"], request.body["seed"]) == ("large", 50, 3)
    assert "stop" not in request.body


def test_another_model_on_the_agents_server_shares_only_its_key():
    with Provider(say("Hi.")) as provider:
        ask(Summarizer(SummarizerSettings(**reach(provider)), agent_at(provider, seed=3)))
    [request] = provider.received
    assert request.headers["authorization"] == f"Bearer {AGENT_KEY}"
    assert "seed" not in request.body


@pytest.mark.parametrize("own", [{}, {"model": "openai/small"}, {"api_key": ""}, {"api_key": "sk-own"}])
def test_the_agents_key_goes_to_no_other_server(own, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", AGENT_KEY)
    with Provider(say("")) as agents, Provider(say("Hi.")) as other:
        ask(Summarizer(SummarizerSettings(api_base=other.url, **own), agent_at(agents)))
    assert AGENT_KEY not in str(other.received[0].headers) + str(other.received[0].body)
    assert not agents.received


def test_with_no_model_at_all_the_setting_is_named():
    with pytest.raises(SwememError, match=r"summarizer\.model"):
        Summarizer(SummarizerSettings())


@pytest.mark.parametrize(("status", "tries"), [(429, 2), (503, 2), (400, 1), (401, 1)])
def test_only_passing_errors_are_retried_and_none_is_quoted(status, tries):
    def fail(request):
        raise Rejected(f"Bad key {AGENT_KEY}", status)

    with Provider(fail) as provider, pytest.raises(SummarizerError, match="small failed with") as caught:
        ask(client(provider, retries=1))
    assert len(provider.received) == tries
    assert AGENT_KEY not in str(caught.value)


def test_an_overflow_invites_another_try_only_while_the_window_falls():
    long = [{"role": "user", "content": "word " * 3_000}]
    with Provider(say("Hi."), window=1_500) as provider:
        summarizer = client(provider)
        with pytest.raises(SummarizerOverflow):
            ask(summarizer, long)
        assert summarizer.window < 3_000
        with pytest.raises(SummarizerError) as again:
            ask(summarizer, long)
    assert not isinstance(again.value, SummarizerOverflow)


def test_clients_of_one_endpoint_share_its_bound():
    gate = threading.Event()
    with Provider(lambda request: {"content": str(gate.wait(PATIENCE))}) as slow, Provider(say("Hi.")) as other:
        clients = [client(slow, concurrency=2) for _ in range(5)]
        futures = [one.start(one.ask(HELLO, "test", max_tokens=50)) for one in clients]
        eventually(lambda: len(slow.received) == 2)
        assert ask(client(other, concurrency=2)).text == "Hi."
        assert len(slow.received) == 2
        gate.set()
        assert [future.result().text for future in futures] == ["True"] * 5


@pytest.fixture
def silent():
    """A server that accepts and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        yield server, {"model": "openai/small", "api_base": f"http://127.0.0.1:{server.getsockname()[1]}/v1"}


def test_a_call_that_hangs_times_out(silent):
    with pytest.raises(SummarizerError, match=r"did not answer in 0\.2 s"):
        ask(Summarizer(SummarizerSettings(**silent[1], timeout=0.2)))


def test_closing_hangs_up_and_leaves_no_thread(silent):
    server, settings = silent
    summarizer = Summarizer(SummarizerSettings(**settings))
    future = summarizer.start(summarizer.ask(HELLO, "test", max_tokens=50))
    with server.accept()[0] as connection:
        connection.settimeout(PATIENCE)
        assert connection.recv(4) == b"POST"
        summarizer.close()
        while connection.recv(4_096):  # Times out unless the client hangs up.
            pass
    assert future.cancelled()
    settle()


def test_a_process_exits_quietly_with_a_call_still_open(silent):
    script = f"""
import sys
from swemem_plugin.memory.providers.summarizer import Summarizer, SummarizerSettings
for settings in ({{"api_base": sys.argv[1]}}, {{}}):
    summarizer = Summarizer(SummarizerSettings(**{silent[1]} | settings))
    future = summarizer.start(summarizer.ask({HELLO}, "test", max_tokens=50))
    settings and future.result()
sys.stdin.read()
"""
    with Provider(say("Hi.")) as provider:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = subprocess.Popen([sys.executable, "-c", script, provider.url], **pipes)
        silent[0].settimeout(4 * PATIENCE)
        with silent[0].accept()[0]:
            assert not (said := process.communicate(timeout=PATIENCE)[0]), said.decode()
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"summarizer": {"kwargs": {"api_base": "x"}}}, "summarizer.kwargs"),
        ({"summarizer": {"api_base": "localhost:8001/v1"}}, "summarizer.api_base: .*http://"),
        ({"summarizer": {"concurrency": 0}}, "summarizer.concurrency"),
        ({"background": {"every": 2, "lag": 3}}, "lag must not"),
        ({"background": {"keep": 0.6}}, "keep must"),
        ({"monitor": {"pressure_certain": 0.5}}, "pressure_certain must"),
    ],
)
def test_impossible_settings_are_refused_by_name(settings, named):
    with pytest.raises(SwememError, match=named):
        Settings.parse(settings)


@pytest.mark.parametrize("agents_model", ["openai/large", "gpt-4o"])
def test_a_sibling_of_the_agents_model_is_not_sent_past_the_agents_proxy(agents_model):
    """With no address, litellm would take the proxy's key from OPENAI_API_KEY, and send it to OpenAI."""
    agent = Endpoint(model=agents_model, api_base="http://127.0.0.1:4000")
    with pytest.raises(SwememError, match=r"summarizer\.api_base.*summarizer\.api_key"):
        resolve_endpoint(Endpoint(model="openai/small"), agent)
    assert resolve_endpoint(Endpoint(model="openai/small", api_key="sk-own"), agent).api_base is None
    assert resolve_endpoint(Endpoint(model="anthropic/claude-haiku-4-5"), agent).api_base is None


def test_a_hosted_sibling_shares_the_agents_key():
    agent = Endpoint(model="claude-opus-4-6", api_key=AGENT_KEY)

    assert api_key_of(resolve_endpoint(Endpoint(model="anthropic/claude-haiku-4-5"), agent)) == AGENT_KEY
    assert api_key_of(resolve_endpoint(Endpoint(model="openai/gpt-4o"), agent)) is None


@pytest.mark.parametrize("reference", ["$SECOND_KEY", "${SECOND_KEY}"])
def test_a_keys_variable_must_be_set(reference, monkeypatch):
    own = Endpoint(model="openai/small", api_key=reference)
    with pytest.raises(SwememError, match=r"summarizer\.api_key.*not set"):
        resolve_endpoint(own, None)
    monkeypatch.setenv("SECOND_KEY", "sk-own")
    assert api_key_of(resolve_endpoint(own, None)) == "sk-own"


def test_the_options_of_a_responses_agent_stay_out_of_a_chat_call():
    options = {"include": ["reasoning.encrypted_content"], "text": {"verbosity": "low"}, "truncation": "auto"}

    assert not resolve_endpoint(Endpoint(), Endpoint(model="gpt-5", kwargs=options)).kwargs


def test_thinking_that_the_chat_template_opened_is_left_out():
    assert Answer({"content": "So, the steps.\n</think>\n\nFindings: x."}).text == "Findings: x."
    assert Answer({"content": "Findings: it splits at `</think>`."}).text == "Findings: it splits at `</think>`."


def test_a_login_in_the_url_is_sent_as_basic_authorization():
    with Provider(say("Hi.")) as provider:
        assert ask(client(provider, api_base=provider.url.replace("://", "://me:p%40ss@"))).text == "Hi."

    assert provider.received[0].headers["authorization"] == "Basic bWU6cEBzcw=="


def test_a_reply_that_the_server_clamps_to_its_window_is_an_overflow():
    def clamped(request):
        return {"content": " word" * (2_048 - request.tokens - 4), "finish_reason": "length"}

    with Provider(clamped) as provider:
        summarizer = client(provider)
        with pytest.raises(SummarizerOverflow):
            ask(summarizer, [{"role": "user", "content": " word" * 2_020}])

    assert summarizer.window == 2_048
