import asyncio

import pytest

from tests.scripted_judge import Reply, ScriptedJudge, error
from translateeval.core.chat import MAX_REPLY_BYTES, ChatServer

BODY = {"model": "m", "messages": [{"role": "user", "content": "渡船"}]}


def complete(base_url, api_key="", timeout=30):
    async def call():
        async with ChatServer(base_url, api_key) as server:
            return await server.complete(BODY, timeout=timeout)

    return asyncio.run(call())


def test_texts_are_sent_as_real_characters_with_the_key():
    with ScriptedJudge() as judge:
        assert complete(judge.base_url, "sk-ours").status == 200
    (request,) = judge.requests
    assert request.path == "/v1/chat/completions"
    assert request.headers["authorization"] == "Bearer sk-ours"
    assert request.headers["content-type"] == "application/json"
    assert "渡船".encode() in request.raw


@pytest.mark.parametrize("api_key", ["", "sk-ours"])
def test_nothing_from_the_openai_environment_reaches_the_server(monkeypatch, api_key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: Bearer ambient")
    with ScriptedJudge() as judge:
        complete(judge.base_url, api_key)
    assert "ambient" not in str(judge.requests[0].headers)


def test_the_package_does_not_retry_by_itself():
    with ScriptedJudge(error(500, "busy")) as judge:
        reply = complete(judge.base_url)
    assert (reply.status, judge.calls) == (500, 1)
    assert "busy" in reply.text


def test_a_redirect_is_not_followed():
    with ScriptedJudge() as elsewhere:
        moved = Reply(status=307, headers={"location": f"{elsewhere.base_url}/chat/completions"})
        with ScriptedJudge(moved) as judge:
            assert complete(judge.base_url).status == 307
    assert elsewhere.calls == 0


def test_loopback_is_reached_without_the_proxy(monkeypatch):
    with ScriptedJudge() as proxy, ScriptedJudge() as judge:
        monkeypatch.setenv("HTTP_PROXY", proxy.base_url.removesuffix("/v1"))
        monkeypatch.delenv("NO_PROXY", raising=False)
        monkeypatch.delenv("no_proxy", raising=False)
        complete(judge.base_url)
    assert (judge.calls, proxy.calls) == (1, 0)


def test_the_timeout_is_a_total_deadline():
    with ScriptedJudge(Reply(trickle=True)) as judge, pytest.raises(TimeoutError):
        complete(judge.base_url, timeout=0.3)


def test_a_dropped_connection_is_a_connection_error():
    with ScriptedJudge(Reply(drop=True)) as judge, pytest.raises(ConnectionError):
        complete(judge.base_url)


def test_an_endless_reply_is_cut_off():
    with (
        ScriptedJudge(Reply("x" * (MAX_REPLY_BYTES + 1))) as judge,
        pytest.raises(ConnectionError, match="longer than 4 MB"),
    ):
        complete(judge.base_url)


def test_a_quoted_key_is_hidden_in_any_json_spelling():
    with ScriptedJudge() as judge:
        server = ChatServer(judge.base_url, "sk-a/b-secret")
    assert "secret" not in server.redact(r"Bad key sk-a/b-secret or sk-a\/b-secret")
