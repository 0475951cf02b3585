"""The API, through each kind of client."""

import asyncio
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

import explorer
from explorer.core import limits
from explorer.manager import Manager
from explorer.ui.api.endpoints import NAMES, Endpoints
from explorer.ui.app import launch
from tests.support.browser import free_port
from tests.support.installed import ROOT

TEXT = 'Hello, wörld 🦊 "<s>"\r\n'
MCP_FIELDS = {"tokenize": ["count", "ids", "offsets"], "chat": ["text", "ids"]}
MESSAGES = [
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "Hi"},
    {"role": "user", "content": "?"},
]


@pytest.fixture(scope="module")
def server(folders):
    """Hosted, with two folders on offer."""
    manager = Manager(hosted=True, offered=[str(folders["bpe"]), str(folders["unigram"])])
    running = launch(manager, host="127.0.0.1", port=free_port())
    yield running
    running.close()


@pytest.fixture(scope="module")
def bpe(folders):
    return str(folders["bpe"])


@pytest.fixture(scope="module")
def http(server):
    with httpx.Client(base_url=server.url, timeout=60) as client:
        yield client


def with_mcp(server, work):
    async def run():
        async with (
            streamable_http_client(f"{server.url}gradio_api/mcp/") as (read, write, _),
            ClientSession(read, write) as session,
        ):
            await session.initialize()
            return await work(session)

    return asyncio.run(run())


def curl(url, body=None):
    post = ["-H", "Content-Type: application/json", "-d", json.dumps(body)] if body is not None else []
    return subprocess.run(["curl", "-sS", *post, url], capture_output=True, check=True).stdout.decode()


@pytest.fixture(scope="module", params=["curl", "curl to Gradio", "gradio_client", "mcp"])
def call(request, server):
    """Calls an endpoint. A refusal comes back as {"error": message}."""

    def plain(name, **arguments):
        return json.loads(curl(f"{server.url}api/{name}", arguments))

    def two_steps(name, **arguments):
        url = f"{server.url}gradio_api/call/v2/{name}"
        events = curl(f"{url}/{json.loads(curl(url, arguments))['event_id']}")
        data = json.loads(events.strip().rpartition("\ndata: ")[2])
        return data[0] if isinstance(data, list) else data

    def gradio(name, **arguments):
        try:
            return client.predict(api_name=f"/{name}", **arguments)
        except AppError as error:
            return {"error": error.message}

    def mcp(name, **arguments):
        if name in MCP_FIELDS:
            arguments["fields"] = MCP_FIELDS[name]
        result = with_mcp(server, lambda session: session.call_tool(name, arguments))
        return {"error": result.content[0].text} if result.isError else json.loads(result.content[0].text)

    if request.param.startswith("curl") and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    client = Client(server.url, verbose=False, analytics_enabled=False)
    yield {"curl": plain, "curl to Gradio": two_steps, "gradio_client": gradio, "mcp": mcp}[request.param]
    client.close()


def test_tokenize_count_and_decode_agree_with_the_library(call, bpe, tiny_bpe):
    expected = tiny_bpe.encode(TEXT, split_special_tokens=True)
    result = call("tokenize", text=TEXT, tokenizer=bpe, split_special_tokens=True)
    assert (result["ids"], result["offsets"]) == (expected.ids.tolist(), expected.offsets.tolist())
    assert call("count", text=TEXT, tokenizer=bpe)["count"] == len(tiny_bpe.encode(TEXT)) < result["count"]
    for ids in (result["ids"], str(result["ids"])):
        assert call("decode", ids=ids, tokenizer=bpe, skip_special_tokens=True)["text"] == TEXT


def test_decode_reads_the_chosen_one_of_several_lists(call, bpe, tiny_bpe):
    log = "\n".join(f"ids: {tiny_bpe.encode(text).ids.tolist()}" for text in ("the", "fox"))
    assert call("decode", ids=log, tokenizer=bpe, skip_special_tokens=True, list_number=2)["text"] == "fox"


def test_a_result_of_many_pieces_comes_whole(call, bpe, tiny_bpe):
    text = "the fox " * 10_000
    assert call("tokenize", text=text, tokenizer=bpe)["offsets"] == tiny_bpe.encode(text).offsets.tolist()


def test_chat(call, bpe, tiny_bpe):
    expected = tiny_bpe.chat(MESSAGES)
    for messages in (MESSAGES, {"messages": MESSAGES}, json.dumps(MESSAGES)):
        result = call("chat", messages=messages, tokenizer=bpe)
        assert (result["text"], result["ids"]) == (expected.text, expected.ids.tolist())
    shorter = call("chat", messages=MESSAGES, tokenizer=bpe, add_generation_prompt=False)
    assert shorter["text"] == tiny_bpe.chat(MESSAGES, add_generation_prompt=False).text != expected.text


def test_compare_and_info(call, bpe, folders, tiny_bpe, tiny_unigram):
    result = call("compare", text=TEXT, a=bpe, b=str(folders["unigram"]))
    assert (result["a"]["count"], result["b"]["count"]) == (len(tiny_bpe.encode(TEXT)), len(tiny_unigram.encode(TEXT)))
    assert call("info", tokenizer=bpe)["vocab_size"] == tiny_bpe.vocab_size


def test_a_visitor_reaches_only_the_paths_on_offer(call, folders):
    assert "paths aren" in call("info", tokenizer=str(folders["wordpiece"]))["error"]


def test_a_visitor_uses_their_own_token_and_not_the_hosts(call, hub, folders, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_host")
    hub.add("acme/gated", folders["bpe"], gated=True, readers=["hf_host", "hf_alice"])
    assert call("info", tokenizer="acme/gated", hub_token="hf_alice")["name"] == "acme/gated"
    assert "is gated" in call("info", tokenizer="acme/gated")["error"]


def test_limits_hold(call, bpe, monkeypatch):
    monkeypatch.setattr(limits, "API_TOKENS", replace(limits.API_TOKENS, value=5))
    assert "limit of 5 tokens" in call("tokenize", text=TEXT, tokenizer=bpe)["error"]
    assert "limit of 5 tokens" in call("decode", ids=[1] * 6, tokenizer=bpe)["error"]
    monkeypatch.setattr(limits, "TEXT", replace(limits.TEXT, value=5))
    assert "size of a text" in call("count", text=TEXT, tokenizer=bpe)["error"]


def test_the_endpoints_are_all_there_is(server, http):
    tools = with_mcp(server, lambda session: session.list_tools()).tools
    assert [tool.name for tool in tools] == list(NAMES)
    assert all(field["description"] for tool in tools for field in tool.inputSchema["properties"].values())
    assert [event["api_name"] for event in http.get("config").json()["dependencies"]] == list(NAMES)


def test_mcp_results_are_short_and_name_what_more_there_is(server):
    text = "A sentence about nothing much, with 12345 in it. " * 200
    calls = {
        "tokenize": {"text": text},
        "chat": {"messages": [{"role": "user", "content": text}]},
        "compare": {"text": text},
        "info": {},
    }

    async def work(session):
        return {name: (await session.call_tool(name, given)).content[0].text for name, given in calls.items()}

    tekken, results = explorer.load("mistral-tekken"), with_mcp(server, work)
    assert [name for name, result in results.items() if tekken.count(result) > 600] == []
    assert json.loads(results["tokenize"])["count"] == tekken.count(text)
    assert "special_tokens" in json.loads(results["info"])["more"]


def test_the_mcp_command_serves_the_same_tools_and_counts_files(bpe, tmp_path):
    (tmp_path / "long.txt").write_text("the fox the")
    (tmp_path / "short.txt").write_text("the")

    async def run():
        command = StdioServerParameters(command=sys.executable, args=["-m", "explorer", "mcp"], env=dict(os.environ))
        async with stdio_client(command) as streams, ClientSession(*streams) as session:
            await session.initialize()
            calls = [{"paths": [str(tmp_path)]}, {"text": "the fox"}, {}]
            results = [await session.call_tool("count", given | {"tokenizer": bpe}) for given in calls]
            return (await session.list_tools()).tools, results

    tools, (files, text, neither) = asyncio.run(run())
    assert [tool.name for tool in tools] == list(NAMES)
    assert [file["count"] for file in json.loads(files.content[0].text)["files"]] == [3, 1]
    assert json.loads(text.content[0].text)["count"] == 2
    assert neither.isError and "either text or paths" in neither.content[0].text


def test_chat_counts_what_cannot_be_counted_as_assumed(http):
    image = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    body = {"messages": [{"role": "user", "content": [image]}], "fields": ["count", "is_lower_bound"]}
    bound, assumed = (http.post("api/chat", json=body | more).json() for more in ({}, {"assume": 100}))
    assert bound["is_lower_bound"] and assumed == {"count": bound["count"] + 100, "is_lower_bound": False}


def test_the_manual_is_right(http):
    manual = (ROOT / "docs/api.md").read_text()
    name, body, answer = re.search(r"/api/(\w+) -d '(.*)'\n```\n\n```json\n(.*)", manual).groups()
    assert http.post(f"api/{name}", content=body).text == answer
    for name in NAMES:
        listed = re.findall(r"\w+", re.search(rf"^\| `{name}` \|(.*?)\|", manual, re.MULTILINE)[1])
        assert ["self", *listed] == list(inspect.signature(getattr(Endpoints, name)).parameters)


def test_a_local_server_opens_paths_but_not_for_other_sites(folders):
    local = launch(Manager(), host="127.0.0.1", port=free_port())
    try:
        url, body = f"{local.url}api/info", {"tokenizer": str(folders["wordpiece"])}
        assert httpx.post(url, json=body).json()["name"] == "wordpiece"
        assert httpx.post(url, json=body, headers={"Origin": "https://example.com"}).status_code == 403
    finally:
        local.close()


@pytest.mark.parametrize(
    ("name", "body", "message"),
    [
        ("count", "{", "not valid JSON"),
        ("count", "[]", "takes a JSON object with text, tokenizer"),
        ("count", "", "text is missing"),
        ("count", '{"text": "a", "model": "b"}', "no argument model"),
        ("count", '{"text": 1}', "text has the wrong type"),
        ("count", '{"text": "a", "add_special_tokens": "false"}', "Give a bool"),
        ("count", '{"text": "\\ud800", "tokenizer": "mistral-v1"}', "surrogate"),
        ("decode", '{"ids": [1.5]}', "ids has the wrong type"),
        ("decode", '{"ids": [99999999], "tokenizer": "mistral-v1"}', "no token with id"),
        ("chat", "[" * 100_000, "nesting"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_request_is_explained(http, name, body, message):
    response = http.post(f"api/{name}", content=body)
    assert (response.status_code, message in response.json()["error"]) == (400, True), response.text


def test_arguments_are_neither_kept_nor_printed(server, http, bpe, capfd, caplog):
    for data in (["private words", bpe], ["private words", bpe, True, False, "hf_secret"]):
        response = http.post("gradio_api/run/count", json={"data": data, "session_hash": "mine"})
        assert response.json()["data"][0]["count"] > 0
    left = repr((server.blocks.state_holder["mine"].config_values, capfd.readouterr(), caplog.text))
    assert "private words" not in left and "hf_secret" not in left


def test_an_argument_shaped_like_a_file_is_only_data(http, hub, bpe):
    shaped = {"path": f"{hub.url}/file", "meta": {"_type": "gradio.FileData"}}
    messages = [{"role": "user", "content": "Hi", "attachment": shaped}]
    assert "Hi" in http.post("gradio_api/run/chat", json={"data": [messages, bpe]}).json()["data"][0]["text"]
    assert hub.requests == []


def test_a_bug_is_logged_without_the_text(server, http, monkeypatch, caplog):
    text = "private words"
    monkeypatch.setattr(server.manager, "load", lambda source, **_: {}[source])
    assert "bug" in http.post("api/info", json={"tokenizer": text}).json()["error"]
    assert "KeyError" in caplog.text and text not in caplog.text


def test_one_call_too_many_is_refused_at_once(server, http, monkeypatch):
    waiting, go = threading.Semaphore(0), threading.Event()

    def slow_load(source, **_):
        waiting.release()
        go.wait(30)
        return explorer.load("mistral-v1")

    monkeypatch.setattr(limits, "API_CALLS", replace(limits.API_CALLS, value=2))
    monkeypatch.setattr(server.manager, "load", slow_load)
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(http.post, "api/info") for _ in range(2)]
        assert waiting.acquire(timeout=30) and waiting.acquire(timeout=30)
        refused = http.post("api/info")
        go.set()
    assert "number of API calls" in refused.json()["error"]
    assert [call.result().status_code for call in calls] + [http.post("api/info").status_code] == [200] * 3


def test_results_that_nobody_collects_are_bounded(server, http, bpe, monkeypatch):
    monkeypatch.setattr(limits, "API_RESULTS", replace(limits.API_RESULTS, value=200_000))
    url, events = "gradio_api/call/v2/tokenize", []
    for _ in range(4):
        events.append(http.post(url, json={"text": "🦊" * 500, "tokenizer": bpe}).json()["event_id"])
        while events[-1] in server.blocks._queue.event_ids_to_events:
            http.get("gradio_api/app_id")
    assert "uncollected API results" in http.get(f"{url}/{events[0]}").text
    assert '"count":1500' in http.get(f"{url}/{events[-1]}").text
