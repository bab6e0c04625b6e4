"""Jupyter's messages as the events that E2B's clients read."""

from __future__ import annotations

import math
import re
import time
from typing import Any

Event = dict[str, Any]

FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "e2b/data": "data",
    "e2b/chart": "chart",
}
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def output(stream: str, text: str) -> Event:
    return {"type": stream, "text": text, "timestamp": time.time_ns()}


def error(name: str, value: str, traceback: str = "") -> Event:
    return {"type": "error", "name": name, "value": value, "traceback": traceback}


def _finite(value: Any) -> Any:
    """JSON has no NaN, and JavaScript's parser holds to that."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _result(bundle: dict[str, Any], is_main: bool) -> Event:
    event: Event = {"type": "result", "is_main_result": is_main, "extra": {}}
    for media_type, value in _finite(bundle).items():
        (event if media_type in FORMATS else event["extra"])[FORMATS.get(media_type, media_type)] = value
    for name in "png", "jpeg", "pdf":
        if isinstance(event.get(name), str):
            event[name] = event[name].strip()  # older kernels end their base64 with a newline
    # Clients expect a string without its quotes.
    text = event.get("text")
    if isinstance(text, str) and len(text) >= 2 and text[0] == text[-1] and text[0] in "'\"":
        event["text"] = text[1:-1]
    return event


def from_message(kind: str, content: dict[str, Any]) -> Event | None:
    if kind == "stream":
        return output("stderr" if content["name"] == "stderr" else "stdout", content["text"])
    if kind in ("execute_result", "display_data", "update_display_data"):
        return _result(content["data"], kind == "execute_result")
    if kind == "error":
        return error(content["ename"], content["evalue"], COLOUR.sub("", "\n".join(content["traceback"])))
    if kind == "execute_input":
        return {"type": "number_of_executions", "execution_count": content.get("execution_count")}
    return None
