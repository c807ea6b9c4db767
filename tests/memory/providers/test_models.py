from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.providers.models import find_window
from swemem_plugin.memory.settings.base import Endpoint


class Locked(Provider):
    def respond(self, path, body, headers):
        if headers.get("authorization") != "Bearer sk-own":
            raise Rejected("Unauthorized", 401)
        return super().respond(path, body, headers)


def test_a_server_named_only_by_litellms_variables_tells_its_window(monkeypatch):
    with Locked(None, window=5_000) as server:
        monkeypatch.setenv("HOSTED_VLLM_API_BASE", server.url)
        assert find_window(Endpoint(model="hosted_vllm/own")) is None
        monkeypatch.setenv("HOSTED_VLLM_API_KEY", "sk-own")
        assert find_window(Endpoint(model="hosted_vllm/own")) == 5_000
