"""`cordon mcp`, line by line."""

import json

from .waiting import read_line


class Connection:
    def __init__(self, cordon, *flags, revision=None, **options):
        """With a revision, it starts with the handshake."""
        self.process = cordon.start("mcp", *flags, bufsize=0, **options)
        self.last_id = 0
        if revision:
            self.ask("initialize", protocolVersion=revision, capabilities={}, clientInfo={"name": "t", "version": "1"})
            self.initialized = self.receive()["result"]
            self.notify("notifications/initialized")

    def send(self, line):
        data = memoryview(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n")
        while data:
            data = data[self.process.stdin.write(data) :]

    def receive(self):
        return json.loads(read_line(self.process.stdout))

    def request(self, method, **params):
        self.last_id += 1
        return {"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}

    def ask(self, method, **params):
        self.send(self.request(method, **params))
        return self.last_id

    def notify(self, method, **params):
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def begin(self, tool, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)

    def result(self, asked):
        answer = self.receive()
        assert answer["id"] == asked, answer
        return answer["result"]

    def answer(self, asked):
        """The text of all its blocks, and whether it failed."""
        result = self.result(asked)
        return "".join(block["text"] for block in result["content"]), result["isError"]

    def call(self, tool, **arguments):
        return self.answer(self.begin(tool, **arguments))

    def run(self, command, **arguments):
        """The text of a command that must succeed."""
        text, failed = self.call("run_command", command=command, **arguments)
        assert not failed, text
        return text
