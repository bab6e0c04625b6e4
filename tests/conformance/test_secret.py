"""A secret, through whatever channel the provider has."""

import pytest

from support.network import bring_program
from support.secrets import VALUE, secret_site

pytestmark = [pytest.mark.declares("network_allow_list"), pytest.mark.core]


def test_the_server_gets_the_value_and_the_sandbox_never_does(box):
    with secret_site(box) as site:
        site.respond = lambda request: (200, {}, f"echo {request.headers['Key']}\n".encode())
        curl = bring_program(box, "curl")
        done = box.sh(f'{curl} -sS -H "Key: $API_KEY" {site.address} && env && test -s /run/cordon/all.jks').ok()
    assert [request.headers["Key"] for request in site.requests] == [VALUE]
    assert "echo cordon-" in done.stdout and VALUE not in done.stdout
