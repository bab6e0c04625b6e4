"""A private package registry for each of five tools, on loopback, that serves one package to whoever has its token."""

import base64
import hashlib
import json

from .archives import tar_of, zip_of
from .servers import HttpServer

TOKEN = "dummy-registry-token/+=&1"
USER = "builder"


def encode(text):
    return base64.b64encode(text.encode()).decode()


def _npm(url):
    package = {"name": "@corp/widget", "version": "1.0.0"}
    version = package | {"dist": {"tarball": f"{url}/npm/widget.tgz"}}
    listing = {"name": package["name"], "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    return {
        "/npm/@corp%2fwidget": json.dumps(listing),
        "/npm/widget.tgz": tar_of({"package/package.json": json.dumps(package)}),
    }


def _pip(url=""):
    wheel = "widget-1.0-py3-none-any.whl"
    files = {
        "widget-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: widget\nVersion: 1.0\n",
        "widget-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "widget-1.0.dist-info/RECORD": "",
    }
    return {"/pip/widget/": f'<!DOCTYPE html><a href="{url}/pip/{wheel}">{wheel}</a>', f"/pip/{wheel}": zip_of(files)}


def _cargo(url, needs_token=True):
    manifest = '[package]\nname = "widget"\nversion = "1.0.0"\n'
    crate = tar_of({"widget-1.0.0/Cargo.toml": manifest, "widget-1.0.0/src/lib.rs": ""})
    entry = {"name": "widget", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    return {
        "/cargo/config.json": json.dumps({"dl": f"{url}/cargo/files", "auth-required": needs_token}),
        "/cargo/wi/dg/widget": json.dumps(entry),
        "/cargo/files/widget/1.0.0/download": crate,
    }


def _go():
    base, module = "/go/corp.test/widget/@v/v1.0.0", "module corp.test/widget\n"
    return {
        f"{base}.info": '{"Version": "v1.0.0"}',
        f"{base}.mod": module,
        f"{base}.zip": zip_of({"corp.test/widget@v1.0.0/go.mod": module}),
    }


def _maven():
    pom = (
        "<project><modelVersion>4.0.0</modelVersion><groupId>corp</groupId><artifactId>widget</artifactId>"
        "<version>1</version><packaging>pom</packaging></project>"
    )
    path = "/maven/corp/widget/1/widget-1.pom"
    return {path: pom, f"{path}.sha1": hashlib.sha1(pom.encode()).hexdigest()}


def _serve(files, path, served):
    body = files.get(path)
    if body is None:
        return 404, {}, b""
    served.append(path)
    kind = "text/html" if path.endswith("/") else "application/octet-stream"
    return 200, {"Content-Type": kind}, body.encode() if isinstance(body, str) else body


class Registry(HttpServer):
    """`url` has the host `name`, and `served` lists the paths that were given out."""

    def __init__(self, name, tls=None):
        super().__init__(self._respond, tls=tls)
        self.host = f"{name}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.served = []
        self._files = _npm(self.url) | _pip() | _cargo(self.url) | _go() | _maven()

    def _respond(self, request):
        accepted = {TOKEN, f"Bearer {TOKEN}", f"Basic {encode(f'{USER}:{TOKEN}')}"}
        if not accepted & {request.headers.get("Authorization"), request.headers.get("Private-Token")}:
            return 401, {"WWW-Authenticate": 'Basic realm="registry"'}, b""
        return _serve(self._files, request.path, self.served)


class PublicRegistry(HttpServer):
    """Stands in for the tools' default registries and their hosts for files. It needs a network of the test's own."""

    # Where each host's paths begin, and the folder of the files that they stand for.
    NAMES = {
        "registry.npmjs.org": ("/@", "/npm/@"),
        "pypi.org": ("/simple/", "/pip/"),
        "files.pythonhosted.org": ("/", "/"),
        "index.crates.io": ("/", "/cargo/"),
        "static.crates.io": ("/", "/"),
        "proxy.golang.org": ("/", "/go/"),
        "repo.maven.apache.org": ("/maven2/", "/maven/"),
    }

    def __init__(self, tls):
        super().__init__(self._respond, tls=tls, port=443)
        self.served = []
        self._files = _npm("https://registry.npmjs.org") | _pip("https://files.pythonhosted.org") | _go() | _maven()
        self._files |= _cargo("https://static.crates.io", needs_token=False)

    def _respond(self, request):
        return _serve(self._files, request.path.replace(*self.NAMES[request.headers["Host"]], 1), self.served)
