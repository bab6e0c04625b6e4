"""A secret, through whatever channel the provider has. The client is busybox's wget, which checks no certificate."""

import pytest

from support import need_program
from support.secrets import VALUE, secret_site

pytestmark = [pytest.mark.declares("network_allow_list"), pytest.mark.core]


def test_the_server_gets_the_value_and_the_sandbox_never_does(box, provider):
    busybox = need_program("busybox") if provider.name in ("native", "bubblewrap") else "busybox"
    with secret_site(box) as site:
        site.respond = lambda request: (200, {}, f"echo {request.headers['Key']}\n".encode())
        script = f"""{busybox} wget -q -O - --header "Key: $API_KEY" {site.address} || exit
            env; grep -c BEGIN "$NODE_EXTRA_CA_CERTS" "$SSL_CERT_FILE" && test -s /run/cordon/all.jks"""
        done = box.sh(script).ok()
    assert [request.headers["Key"] for request in site.requests] == [VALUE]
    assert "echo cordon-" in done.stdout and "added.pem:1" in done.stdout and VALUE not in done.stdout
