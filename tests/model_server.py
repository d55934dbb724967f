"""A scripted model provider on loopback, which speaks OpenAI's, Anthropic's and Gemini's APIs.

    def script(request):
        if request.body.get("tools"):
            return Reply(tool_calls=[ToolCall("run", {"command": "ls"})])
        return "Done."

    with ModelServer(reply=script) as server:
        openai.OpenAI(base_url=f"{server.url}/v1", api_key="any")
        anthropic.Anthropic(base_url=server.url, api_key="any")
        genai.Client(http_options={"base_url": server.url}, api_key="any")

One reply serves every endpoint, streamed or not, as the request asks. Azure's and Vertex AI's
paths are served too.
"""

import json
import re
import threading
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    query: str
    headers: Message
    body: dict
    port: int  # the client's, which tells one connection from another


@dataclass
class ToolCall:
    name: str
    arguments: dict
    id: str = field(default_factory=lambda: _id("call"))


@dataclass
class Reply:
    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    input_tokens: int = 100  # cached ones included
    output_tokens: int = 20
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    before_event: Callable[[int], object] = lambda number: None  # to hold a stream up


@dataclass
class Raw:
    """Exactly this answer. An iterable of bytes goes out piece by piece."""

    status: int
    body: dict | bytes | Iterable[bytes]
    headers: dict = field(default_factory=dict)


class ModelServer(ThreadingHTTPServer):
    """`reply` takes a Request, and returns a text, a Reply or a Raw."""

    request_queue_size = 128

    def __init__(self, reply=lambda request: "Hello there."):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply = reply
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


def judgement(request, **quotes):
    """A reply in the form that a rules judge is asked for, violated where there are quotes."""
    form = re.search(r"^\{.*\}$", request.body["messages"][0]["content"], re.MULTILINE)
    found = {
        rule: {"violated": True, "quotes": lines, "why": "The lines show it."}
        for rule, lines in quotes.items()
    }
    return json.dumps(json.loads(form[0]) | found)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        path, _, query = self.path.partition("?")
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        request = Request(path, query, self.headers, body, self.client_address[1])
        self.server.requests.append(request)
        reply = self.server.reply(request)
        if isinstance(reply, str):
            reply = Reply(reply)
        self._send(reply if isinstance(reply, Raw) else _render(request, reply))

    def do_GET(self):
        self.do_POST()

    def _send(self, raw):
        body = json.dumps(raw.body).encode() if isinstance(raw.body, dict) else raw.body
        if isinstance(body, bytes):
            headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        else:
            headers = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
        self.send_response(raw.status)
        for name, value in (headers | raw.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if isinstance(body, bytes):
            self.wfile.write(body)
            return
        for piece in body:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *args):
        pass


def _render(request, reply):
    endings = {
        "/chat/completions": _chat,
        "/completions": _completion,
        "/responses": _response,
        "/embeddings": _embeddings,
        "/v1/messages": _message,
        "/count_tokens": _message_tokens,
        "/count-tokens:rawPredict": _message_tokens,
        ":rawPredict": _message,
        ":streamRawPredict": _message,
        ":generateContent": _content,
        ":streamGenerateContent": _content,
        ":countTokens": lambda *_: ({"totalTokens": reply.input_tokens}, []),
        ":embedContent": lambda *_: ({"embedding": {"values": [0.5, 1.0]}}, []),
        ":batchEmbedContents": _content_embeddings,
        ":predict": _predictions,
    }
    for ending, render in endings.items():
        if request.path.endswith(ending):
            whole, events = render({"model": "in-the-path"} | request.body, reply)
            streams = request.body.get("stream") or request.query == "alt=sse"
            return Raw(200, _stream(events, reply) if streams else whole)
    return Raw(404, {"error": {"message": f"There is no {request.path}."}})


def _stream(events, reply):
    for number, event in enumerate(events):
        reply.before_event(number)
        if isinstance(event, str):
            yield f"data: {event}\n\n".encode()
        else:
            name = f"event: {event['type']}\n" if "type" in event else ""
            yield f"{name}data: {json.dumps(event)}\n\n".encode()


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def _words(text):
    return re.findall(r"\S+\s*|\s+", text)


def _openai_usage(reply, input_name, output_name):
    return {
        input_name: reply.input_tokens,
        output_name: reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
        f"{input_name}_details": {
            "cached_tokens": reply.cache_read_tokens,
            "cache_write_tokens": reply.cache_write_tokens,
        },
        f"{output_name}_details": {"reasoning_tokens": 0},
    }


def _chat(body, reply):
    message = {"role": "assistant", "content": reply.text or None}
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"content": word} for word in _words(reply.text)]
    for index, call in enumerate(reply.tool_calls):
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        made = {"id": call.id, "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(made)
        pieces = [made | {"function": function | {"arguments": ""}}]
        pieces += [{"function": {"arguments": word}} for word in _words(function["arguments"])]
        deltas += [{"tool_calls": [piece | {"index": index}]} for piece in pieces]

    head = {"id": _id("chatcmpl"), "created": 0, "model": body["model"]}
    ending = {"index": 0, "finish_reason": "tool_calls" if reply.tool_calls else "stop"}
    usage = _openai_usage(reply, "prompt_tokens", "completion_tokens")
    chunk = head | {"object": "chat.completion.chunk"}
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    events = [chunk | {"choices": [choice]} for choice in [*choices, ending | {"delta": {}}]]
    if (body.get("stream_options") or {}).get("include_usage"):
        events = [event | {"usage": None} for event in events]
        events.append(chunk | {"choices": [], "usage": usage})
    whole = head | {"object": "chat.completion", "choices": [ending | {"message": message}]}
    return whole | {"usage": usage}, [*events, "[DONE]"]


def _completion(body, reply):
    head = {"id": _id("cmpl"), "object": "text_completion", "created": 0, "model": body["model"]}
    usage = _openai_usage(reply, "prompt_tokens", "completion_tokens")

    def saying(text, ending=None):
        return head | {"choices": [{"index": 0, "text": text, "finish_reason": ending}]}

    events = [*map(saying, _words(reply.text)), saying("", "stop")]
    if (body.get("stream_options") or {}).get("include_usage"):
        events.append(head | {"choices": [], "usage": usage})
    return saying(reply.text, "stop") | {"usage": usage}, [*events, "[DONE]"]


def _response(body, reply):
    output, events = [], []

    def add(item, empty, steps):
        place = {"output_index": len(output)}
        output.append(item | {"status": "completed"})
        begun = item | empty | {"status": "in_progress"}
        events.append(("output_item.added", place | {"item": begun}))
        events.extend((name, place | {"item_id": item["id"]} | step) for name, step in steps)
        events.append(("output_item.done", place | {"item": output[-1]}))

    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        first = {"content_index": 0, "logprobs": []}
        steps = [
            ("content_part.added", first | {"part": part | {"text": ""}}),
            *(("output_text.delta", first | {"delta": word}) for word in _words(reply.text)),
            ("output_text.done", first | {"text": reply.text}),
            ("content_part.done", first | {"part": part}),
        ]
        item = {"id": _id("msg"), "type": "message", "role": "assistant", "content": [part]}
        add(item, {"content": []}, steps)
    for call in reply.tool_calls:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        words = _words(function["arguments"])
        steps = [("function_call_arguments.delta", {"delta": word}) for word in words]
        item = {"id": _id("fc"), "type": "function_call", "call_id": call.id} | function
        add(item, {"arguments": ""}, [*steps, ("function_call_arguments.done", function)])

    head = {"id": _id("resp"), "object": "response", "created_at": 0, "model": body["model"]}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    usage = _openai_usage(reply, "input_tokens", "output_tokens")
    whole = head | {"status": "completed", "output": output, "usage": usage}
    begun = head | {"status": "in_progress", "output": [], "usage": None}
    events = [("created", {"response": begun}), *events, ("completed", {"response": whole})]
    return whole, [
        {"type": f"response.{name}", "sequence_number": number} | event
        for number, (name, event) in enumerate(events)
    ]


def _embeddings(body, reply):
    texts = body["input"] if isinstance(body["input"], list) else [body["input"]]
    data = [{"object": "embedding", "index": n, "embedding": [0.5, 1.0]} for n in range(len(texts))]
    usage = {"prompt_tokens": reply.input_tokens, "total_tokens": reply.input_tokens}
    return {"object": "list", "model": body["model"], "data": data, "usage": usage}, []


def _message(body, reply):
    content, events = [], []

    def add(block, empty, deltas):
        place = {"index": len(content)}
        content.append(block)
        events.append({"type": "content_block_start", "content_block": block | empty} | place)
        events.extend({"type": "content_block_delta", "delta": delta} | place for delta in deltas)
        events.append({"type": "content_block_stop"} | place)

    if reply.text:
        deltas = [{"type": "text_delta", "text": word} for word in _words(reply.text)]
        add({"type": "text", "text": reply.text}, {"text": ""}, deltas)
    for call in reply.tool_calls:
        words = _words(json.dumps(call.arguments))
        deltas = [{"type": "input_json_delta", "partial_json": word} for word in words]
        block = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        add(block, {"input": {}}, deltas)

    head = {"id": _id("msg"), "type": "message", "role": "assistant", "model": body["model"]}
    ending = {"stop_reason": "tool_use" if reply.tool_calls else "end_turn", "stop_sequence": None}
    written = {"output_tokens": reply.output_tokens}
    read = {
        "input_tokens": reply.input_tokens - reply.cache_read_tokens - reply.cache_write_tokens,
        "cache_read_input_tokens": reply.cache_read_tokens,
        "cache_creation_input_tokens": reply.cache_write_tokens,
    }
    begun = head | dict.fromkeys(ending) | {"content": [], "usage": read | {"output_tokens": 1}}
    return head | ending | {"content": content, "usage": read | written}, [
        {"type": "message_start", "message": begun},
        *events,
        {"type": "message_delta", "delta": ending, "usage": written},
        {"type": "message_stop"},
    ]


def _message_tokens(body, reply):
    return {"input_tokens": reply.input_tokens}, []


def _content(body, reply):
    calls = [
        {"functionCall": {"name": call.name, "args": call.arguments}, "thoughtSignature": "c2ln"}
        for call in reply.tool_calls
    ]
    thoughts = reply.output_tokens // 2
    usage = {
        "promptTokenCount": reply.input_tokens,
        "cachedContentTokenCount": reply.cache_read_tokens,
        "candidatesTokenCount": reply.output_tokens - thoughts,
        "thoughtsTokenCount": thoughts,
        "totalTokenCount": reply.input_tokens + reply.output_tokens,
    }
    head = {"modelVersion": body["model"], "responseId": _id("gem")}

    def saying(parts, *, last=False):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
        if not last:
            early = {"promptTokenCount": reply.input_tokens, "totalTokenCount": reply.input_tokens}
            return head | {"candidates": [candidate], "usageMetadata": early}
        return head | {"candidates": [candidate | {"finishReason": "STOP"}], "usageMetadata": usage}

    events = [saying([{"text": word}]) for word in _words(reply.text)]
    events.append(saying(calls or [{"text": ""}], last=True))
    text = [{"text": reply.text}] if reply.text else []
    return saying(text + calls, last=True), events


def _content_embeddings(body, reply):
    return {"embeddings": [{"values": [0.5, 1.0]} for _ in body["requests"]]}, []


def _predictions(body, reply):
    embeddings = {"values": [0.5, 1.0], "statistics": {"token_count": reply.input_tokens}}
    return {"predictions": [{"embeddings": embeddings} for _ in body["instances"]]}, []
