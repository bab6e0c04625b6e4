"""E2B's real clients against `cordon serve`, in a network where every address of E2B's leads to that server."""

import contextlib
import hashlib
import json
import ssl
import subprocess
import sys
import textwrap
from pathlib import Path

from . import debian
from .api import Client, Server
from .build import REPOSITORY, SYSTEM_PATH, need_program
from .names import name_server, resolver_addresses
from .network import network_in, own_network
from .npm import npm_package
from .waiting import seconds

DOMAIN = "e2b.test"
NODE = "nodejs=22"
NEWEST_JS, OLDEST_JS = "2.62.1", "2.45"
NEWEST_PYTHON, OLDEST_PYTHON = "2.68", "2.45"
INTERPRETER_JS, INTERPRETER_PYTHON = "2.9.1", "2.11.16"
CLIENTS = REPOSITORY / "tests/clients"


def node():
    """The newest client needs a later Node than Debian has."""

    def install(folder):
        debian._output(need_program("micromamba"), "create", "--yes", "--quiet", "--prefix", folder / "env",
                       "--override-channels", "--channel", "conda-forge", NODE)  # fmt: skip

    return debian._cached(NODE.replace("=", "-"), install) / "env/bin/node"


def python_with(*requirements):
    """The interpreter of a virtual environment that has these packages from PyPI."""

    def install(folder):
        debian._output(sys.executable, "-m", "venv", folder)
        debian._output(folder / "bin/python", "-m", "pip", "install", "--quiet", "--only-binary=:all:", *requirements)

    recipe = hashlib.sha256(repr((sys.version, requirements)).encode()).hexdigest()[:12]
    return debian._cached(f"venv-{recipe}", install) / "bin/python"


def _certify(cordon, folder):
    """A scratch authority, and from it a certificate for every name in the domain."""
    new = [need_program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    cordon.outside(*new, "-days", "2", "-subj", "/CN=Scratch authority", "-keyout", "ca.key", "-out", "ca.pem",
                   "-addext", "keyUsage=keyCertSign", cwd=folder).ok()  # fmt: skip
    cordon.outside(*new, "-days", "2", "-subj", f"/CN={DOMAIN}", "-keyout", "key.pem", "-out", "certificate.pem",
                   "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE",
                   "-addext", f"subjectAltName=DNS:{DOMAIN},DNS:*.{DOMAIN}", cwd=folder).ok()  # fmt: skip


class _SecureServer(Server):
    def __init__(self, cordon, *flags, folder):
        self.trust = ssl.create_default_context(cafile=folder / "ca.pem")
        keys = ["--tls-cert", folder / "certificate.pem", "--tls-key", folder / "key.pem"]
        super().__init__(cordon, *keys, "--domain", DOMAIN, *flags, listen="127.0.0.1:443")

    def connect(self):
        return self.trust.wrap_socket(super().connect(), server_hostname=f"api.{DOMAIN}")


class E2B:
    """
    e2b.js("const box = await Sandbox.create(); console.log(box.sandboxId)")    returns what the script printed
    e2b.py("box = Sandbox.create()"), e2b.py("box = await AsyncSandbox.create()")
    e2b.api("GET", "/v2/sandboxes"), e2b.envd("GET", "/health", headers=e2b.create())    on the wire

    A script fails the test by throwing. It has all that the client exports, and what the preludes in tests/clients
    add. Keywords become its `given`. With interpreter=True the code interpreter's exports replace the client's.
    """

    def __init__(self, cordon, flags=(), tls=True):
        self.cordon, self.flags, self.tls = cordon, flags, tls
        self.names = {DOMAIN: "127.0.0.1", f"*.{DOMAIN}": "127.0.0.1"}  # What resolves; a test may add to it.
        self.folder = cordon.mkdir(cordon.root / "e2b")
        self.authority = self.folder / "ca.pem"
        self.key = cordon("token", "create", "program", "--e2b").ok().stdout.strip()
        self.env = {"PATH": SYSTEM_PATH, "HOME": str(self.folder), "E2B_DOMAIN": DOMAIN, "E2B_API_KEY": self.key}
        self.server = None
        self._outer_network = open("/proc/thread-self/ns/net")  # noqa: SIM115
        cordon.at_exit(self._outer_network.close)

    def serve(self, *flags):
        """Starts the server, or another in its place."""
        if self.server:
            self.server.stop()
        if self.tls:
            self.server = _SecureServer(self.cordon, *self.flags, *flags, folder=self.folder)
            self.env |= dict.fromkeys(("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"), str(self.authority))
            self.env["E2B_API_URL"] = f"https://api.{DOMAIN}"
        else:
            self.server = Server(self.cordon, *self.flags, *flags, listen="127.0.0.1:8080")
            self.env |= dict.fromkeys(("E2B_API_URL", "E2B_SANDBOX_URL"), self.server.url)
        self.api, self.envd = Client(self.server, self.key), Client(self.server, None)

    def create(self, **request):
        """Returns the headers that lead into a new sandbox."""
        made = self.api("POST", "/v2/sandboxes", {"templateID": "base"} | request).expect(201).json()
        return {"E2b-Sandbox-Id": made["sandboxID"], "X-Access-Token": made["envdAccessToken"]}

    def fetching(self):
        """A context in which this thread is back in the machine's network, to install packages."""
        return network_in(self._outer_network)

    def run(self, *argv, env=None, timeout=120):
        """Any program, with the variables that point the clients at the server. Returns what it printed."""
        done = subprocess.run(argv, env=self.env | (env or {}), cwd=self.folder, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, timeout=seconds(timeout))  # fmt: skip
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
        return done.stdout

    def js_file(self, name, *arguments, version=NEWEST_JS, interpreter=False, **options):
        """Runs a script of tests/clients. Its first argument is a folder whose node_modules has the client."""
        with self.fetching():
            package = ("@e2b/code-interpreter", INTERPRETER_JS) if interpreter else ("e2b", version)
            program, folder = node(), npm_package(*package)
        return self.run(program, CLIENTS / name, folder, *arguments, **options)

    def js(self, script, *, version=NEWEST_JS, interpreter=False, env=None, timeout=120, **given):
        arguments = "@e2b/code-interpreter" if interpreter else "e2b", textwrap.dedent(script), json.dumps(given)
        options = {"version": version, "interpreter": interpreter, "env": env, "timeout": timeout}
        return self.js_file("e2b_prelude.cjs", *arguments, **options)

    def py(self, script, *, version=NEWEST_PYTHON, interpreter=False, env=None, timeout=120, **given):
        extra = [f"e2b-code-interpreter=={INTERPRETER_PYTHON}"] if interpreter else []
        with self.fetching():
            program = python_with(f"e2b=={version}.*", *extra)
        arguments = "e2b_code_interpreter" if interpreter else "e2b", textwrap.dedent(script), json.dumps(given)
        return self.run(program, CLIENTS / "e2b_prelude.py", *arguments, env=env, timeout=timeout)


@contextlib.contextmanager
def e2b_world(cordon, *flags, tls=True, addresses=()):
    """
    Moves this thread into a network of its own, with those further addresses on loopback, and serves E2B there.

    With TLS it is deployed as the vendor's is: on port 443, with a name for each port of each sandbox. Without, it is
    the guide's first example, where all goes to one address.
    """
    e2b = E2B(cordon, flags, tls)
    with own_network(*resolver_addresses(), *addresses), name_server(e2b.names):
        if tls:
            # Each network has its own value of this setting.
            Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
            _certify(cordon, e2b.folder)
        e2b.serve()
        yield e2b
