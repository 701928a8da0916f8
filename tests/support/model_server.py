"""A scripted model behind a real loopback server that speaks Chat Completions, Responses and Anthropic's Messages.

    with ModelServer([call("search", query="price"), answer(total=3)]) as server:
        run(model=server.model, base_url=server.url)
        assert len(server.requests) == 2

A script is a list of replies, served in order, or a function from a `Request` to a reply. Agents that run side by side
need a function. A reply is a `Reply`, a string (text) or a dict (a structured answer).
"""

import itertools
import json
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWER_TOOL = "submit_answer"


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple = ()  # (name, arguments); arguments given as a string are sent as they are
    usage: tuple | str | None = "counted"  # (input, output) tokens, None for no usage, or a token per 4 characters
    delay: float = 0
    pace: float = 0  # seconds between the events of a stream
    extra: dict = field(default_factory=dict)  # further fields of a completion and its chunks, or of a message's usage
    cut: bool = False  # stopped by the cap on output tokens
    ending: str = ""  # any other reason to stop, in the provider's words
    thinking: str = ""  # sent in a sealed block, over Responses and Messages
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: bytes | None = None  # sent instead of a completion
    drop: bool = False  # close the connection with no response

    def but(self, **changes):
        return replace(self, **changes)

    def __add__(self, other):
        """Several tool calls in one turn."""
        return self.but(calls=self.calls + other.calls)


def say(text, **options):
    return Reply(text=text, **options)


def call(name, /, **arguments):
    return Reply(calls=((name, arguments),))


def answer(**fields):
    return call(ANSWER_TOOL, **fields)


def error(status, message="Something went wrong.", code=None, **headers):
    body = {"type": "error", "error": {"message": message, "type": code or "api_error", "code": code}}
    return Reply(status=status, body=json.dumps(body).encode(), headers=headers)


def rate_limit(retry_after=0):
    return error(429, "Rate limit reached.", "rate_limit_exceeded", **{"Retry-After": str(retry_after)})


def overflow():
    return error(400, "This model's maximum context length is 4096 tokens.", "context_length_exceeded")


def hang():
    """No response until the server stops."""
    return Reply(delay=3600, drop=True)


def malformed(body=b'{"choices": [{"mess'):
    return Reply(body=body)


@dataclass(frozen=True)
class Request:
    body: dict
    path: str
    headers: dict  # names in lower case

    @property
    def messages(self):
        return self.body.get("messages") or [_as_message(item) for item in self.body["input"]]

    @property
    def system(self):
        return _text(self.body.get("system")) or "".join(self._said("system") + self._said("developer"))

    @property
    def prompt(self):
        """The first user message."""
        return self._said("user")[0]

    @property
    def last(self):
        return _text(self.messages[-1].get("content"))

    @property
    def text(self):
        """The instructions and every message."""
        return "\n".join([_text(self.body.get("system")), *(_text(each.get("content")) for each in self.messages)])

    @property
    def results(self):
        """What the tools have replied so far."""
        blocks = [block for each in self.messages if isinstance(each.get("content"), list) for block in each["content"]]
        return self._said("tool") + [_text([block]) for block in blocks if block.get("type") == "tool_result"]

    @property
    def step(self):
        """How many turns the model has had in this conversation."""
        return len(self._said("assistant"))

    @property
    def tools(self):
        """The JSON schema of each offered tool, by name."""
        tools = [each.get("function", each) for each in self.body.get("tools", [])]
        return {each["name"]: each.get("parameters") or each.get("input_schema") for each in tools}

    def _said(self, role):
        return [_text(each.get("content")) for each in self.messages if each["role"] == role]


def _as_message(item):
    """An item of the Responses API."""
    if item["type"] == "function_call_output":
        return {"role": "tool", "content": item["output"]}
    return {"role": "assistant" if item["type"] == "function_call" else item["type"]} | item


def _text(content):
    if isinstance(content, list):
        return "".join(block.get("text") or _text(block.get("content")) for block in content)
    return content or ""


class ModelServer(ThreadingHTTPServer):
    model = "openai:scripted"
    request_queue_size = 256

    def __init__(self, script: list | Callable = (), port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.script = script
        self.requests: list[Request] = []
        self.root = f"http://127.0.0.1:{self.server_port}"  # the base URL for Anthropic's client
        self.url = f"{self.root}/v1"
        self.flags = ["--model", self.model, "--base-url", self.url]
        self.stopping = threading.Event()
        self._lock = threading.Lock()
        self._faults = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, kind, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()
        if self._faults and kind is None:
            raise self._faults[0]

    def reply_to(self, request):
        with self._lock:
            position = len(self.requests)
            self.requests.append(request)
        try:
            if callable(self.script):
                reply = self.script(request)
            else:
                assert position < len(self.script), f"The script has no reply {position + 1}, to: {request.last}"
                reply = self.script[position]
        except Exception as fault:  # a broken script fails the test when the server stops
            self._faults.append(fault)
            return error(400, f"The script failed: {fault!r}")
        return say(reply) if isinstance(reply, str) else answer(**reply) if isinstance(reply, dict) else reply


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(json.loads(sent), self.path, {name.lower(): value for name, value in self.headers.items()})
        reply = self.server.reply_to(request)
        if self.server.stopping.wait(reply.delay) or reply.drop:
            return
        if reply.usage == "counted":
            reply = reply.but(usage=(len(sent) // 4, len(reply.text + str(reply.calls)) // 4 + 1))
        kind, body = _render(request, reply)
        try:
            self.send_response(reply.status)
            for name, value in {"Content-Type": kind, "Content-Length": len(body), **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            for piece in re.split(b"(?<=\n\n)", body) if reply.pace else [body]:
                self.wfile.write(piece)
                self.server.stopping.wait(reply.pace)
        except ConnectionError:  # the client timed out or was killed
            pass

    def log_message(self, *_):
        pass


def _render(request, reply):
    if reply.body is not None:
        return "application/json", reply.body
    api = request.path.split("?")[0].rpartition("/")[2]
    whole, pieces = {
        "completions": (_completion, _completion_chunks),
        "responses": (_response, _response_events),
        "messages": (_message, _message_events),
    }[api]
    if not request.body.get("stream"):
        return "application/json", json.dumps(whole(request, reply)).encode()
    if api == "completions":
        events = [f"data: {json.dumps(each)}" for each in pieces(request, reply)] + ["data: [DONE]"]
    else:
        events = [f"event: {each['type']}\ndata: {json.dumps(each)}" for each in pieces(request, reply)]
    return "text/event-stream", "".join(f"{event}\n\n" for event in events).encode()


_ids = itertools.count(1)


def _pieces(text):
    return [text[start : start + 8] for start in range(0, len(text), 8)]


def _completion(request, reply):
    message = {"role": "assistant", "content": reply.text or None}
    for index, (name, arguments) in enumerate(reply.calls):
        function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
        entry = {"id": f"call_{request.step}_{index}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(entry)
    finish = reply.ending or ("length" if reply.cut else "tool_calls" if reply.calls else "stop")
    body = {"id": f"chatcmpl-{next(_ids)}", "object": "chat.completion", "created": 0, "model": request.body["model"]}
    body["choices"] = [{"index": 0, "message": message, "finish_reason": finish}]
    if reply.usage:
        read, written = reply.usage
        body["usage"] = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return body | reply.extra


def _completion_chunks(request, reply) -> Iterator[dict]:
    whole = _completion(request, reply) | {"object": "chat.completion.chunk"}
    usage, [choice] = whole.pop("usage", None), whole.pop("choices")
    deltas = [{"role": "assistant", "content": ""}, *({"content": piece} for piece in _pieces(reply.text))]
    deltas += [{"tool_calls": [{"index": n, **each}]} for n, each in enumerate(choice["message"].get("tool_calls", []))]
    for delta in deltas:
        yield whole | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield whole | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if usage and request.body.get("stream_options", {}).get("include_usage"):
        yield whole | {"choices": [], "usage": usage}


def _response(request, reply):
    id = next(_ids)
    sealed = {"type": "reasoning", "id": f"rs_{id}", "summary": [], "encrypted_content": reply.thinking}
    output = [sealed] if reply.thinking else []
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{id}", "role": "assistant", "content": content})
    for index, (name, arguments) in enumerate(reply.calls):
        ids = {"id": f"fc_{id}_{index}", "call_id": f"call_{id}_{index}"}
        output.append({"type": "function_call", "name": name, "arguments": json.dumps(arguments)} | ids)
    body = {"id": f"resp_{id}", "object": "response", "created_at": 0, "model": request.body["model"]}
    body |= {"output": output, "status": "completed"}
    if reason := reply.ending or (reply.cut and "max_output_tokens"):
        body |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    if reply.usage:
        read, written = reply.usage
        body["usage"] = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    return body


def _response_events(request, reply) -> Iterator[dict]:
    whole = _response(request, reply)
    yield {"type": "response.created", "response": whole | {"output": [], "status": "in_progress", "usage": None}}
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"], "content_index": 0}
        empty = {key: type(item[key])() for key in ("content", "arguments") if key in item}
        yield {"type": "response.output_item.added", "item": item | empty} | place
        if item["type"] == "message":
            yield from ({"type": "response.output_text.delta", "delta": piece} | place for piece in _pieces(reply.text))
        elif item["type"] == "function_call":
            yield {"type": "response.function_call_arguments.delta", "delta": item["arguments"]} | place
        yield {"type": "response.output_item.done", "item": item} | place
    yield {"type": f"response.{whole['status']}", "response": whole}


def _message(request, reply):
    content = [{"type": "thinking", "thinking": "", "signature": reply.thinking}] if reply.thinking else []
    content += [{"type": "text", "text": reply.text}] if reply.text else []
    for index, (name, arguments) in enumerate(reply.calls):
        content.append({"type": "tool_use", "id": f"toolu_{request.step}_{index}", "name": name, "input": arguments})
    read, written = reply.usage or (0, 0)
    return {
        "id": f"msg_{next(_ids)}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": content,
        "stop_reason": reply.ending or ("max_tokens" if reply.cut else "tool_use" if reply.calls else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": read, "output_tokens": written} | reply.extra,
    }


def _message_events(request, reply) -> Iterator[dict]:
    whole = _message(request, reply)
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
        elif block["type"] == "thinking":
            empty, deltas = {"signature": ""}, [{"type": "signature_delta", "signature": block["signature"]}]
        else:
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": whole["usage"]}
    yield {"type": "message_stop"}
