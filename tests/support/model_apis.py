"""Stand-ins for three vendors' model APIs. Each asks once for a shell command, and then says that it is done."""

import json

DONE = "All done."


def _stream(events, named=True):
    lines = ((f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n" for event in events)
    return 200, {"Content-Type": "text/event-stream"}, "".join(lines).encode()


def anthropic(body, command):
    shell = next((tool["name"] for tool in body.get("tools", []) if tool["name"].lower() == "bash"), None)
    if calls := shell and '"tool_result"' not in json.dumps(body["messages"]):
        block = {"type": "tool_use", "id": "toolu_1", "name": shell, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command, "description": "Fix"})}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": body["model"], "content": [], "usage": usage}
    return _stream(
        [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]
    )


def openai(body, command):
    if any(item.get("type") == "function_call_output" for item in body["input"]):
        item = {"type": "message", "role": "assistant", "id": "m", "content": [{"type": "output_text", "text": DONE}]}
    else:
        arguments = json.dumps({"cmd": command, "login": False})
        item = {"type": "function_call", "call_id": "call_1", "name": "exec_command", "arguments": arguments}
    return _stream(
        [
            {"type": "response.created", "response": {"id": "r"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "r"}},
        ]
    )


def gemini(body, command):
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
    part = {"text": DONE} if "functionResponse" in json.dumps(body["contents"]) else call
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return _stream([{"candidates": [candidate]}], named=False)


def respond_with(command):
    """A `respond` for HttpServer."""

    def respond(request):
        for ending, api in (("/messages", anthropic), ("/responses", openai), (":streamGenerateContent", gemini)):
            if request.path.partition("?")[0].endswith(ending):
                # Codex tries a WebSocket first, and takes this as a no.
                return api(json.loads(request.body), command) if request.body else (426, {}, b"")
        return 404, {}, b""

    return respond
