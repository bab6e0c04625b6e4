"""A loopback HTTPS server that a run has a dummy secret for."""

import contextlib

from .network import Server, certify
from .servers import HttpServer

VALUE = "dummy-0123456789/abcdefghij+KLMNOP"


def _grant(cordon, server, host):
    server.address = f"https://{host}:{server.port}"
    server.flags = ["--secret", f"API_KEY@{host}:{server.port}", "--resolve", f"{host}=127.0.0.1"]
    cordon.flags += server.flags
    return server


def believed_context(cordon, *names):
    """A server's context, whose certificate Cordon believes and the sandbox cannot see."""
    context = certify(cordon, *names)
    # Only a file that is named by its whole path is shown.
    authority = (cordon.workspace / "ca.pem").rename(cordon.root / "ca.pem")
    cordon.env |= {"SSL_CERT_FILE": f"../{authority.name}", "API_KEY": VALUE}
    return context


@contextlib.contextmanager
def secret_site(cordon, host="api.test"):
    """An HttpServer at `address`. Later runs have API_KEY as a secret for it."""
    with HttpServer(tls=believed_context(cordon, host)) as server:
        yield _grant(cordon, server, host)


@contextlib.contextmanager
def raw_secret_site(cordon, serve):
    """The same, but `serve(stream, head)` has the connection once a request's head has come."""
    context = believed_context(cordon, "api.test")

    def accept(connection):
        with context.wrap_socket(connection, server_side=True) as stream:
            head = b""
            while not head.endswith(b"\r\n\r\n") and (byte := stream.recv(1)):
                head += byte
            serve(stream, head)

    with Server(accept) as server:
        yield _grant(cordon, server, "api.test")
