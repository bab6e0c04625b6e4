"""
A real Kubernetes cluster of one node, in namespaces and cgroups of its own, so that nothing on the host changes. It
needs root. Cordon comes to it as a user who has only the roles of packaging/kubernetes.

    with cluster() as running:
        cordon.use(running.provider())
        running.pods()
"""

import contextlib
import hashlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import threading
from pathlib import Path

from . import debian, engines
from .build import BUILD, REPOSITORY, SYSTEM_PATH, need_program, scratch_folder, unavailable
from .providers import Provider
from .waiting import seconds, wait_for

RECIPES = REPOSITORY / "packaging/kubernetes"
PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kubelet", "kubectl")
PACKAGES = ("etcd=3.4.16", "kubernetes-client=1.34.3", "kubernetes-node=1.34.3", "kubernetes-server=1.34.3")
CNI_PLUGINS = Path("/usr/lib/cni")

NAMESPACE = "cordon"
IMAGE = "cordon.test/busybox:1"
GUEST_IMAGE = "cordon.test/guest:1"
PAUSE_IMAGE = "cordon.test/pause:1"
NODE_ADDRESS, API_PORT = "10.200.0.1", 6443
COUNTED_CLASS, COUNTED_PIDS = "counted", 48  # A runtime class whose containers have a limit on processes.

# The bridge plugin knows nothing of NetworkPolicy. While the file "enforce" exists, this cuts new sandboxes off.
ENFORCER = """#!/bin/sh
configuration=$(cat)
case $CNI_COMMAND,$CNI_ARGS in
VERSION,*) echo '{"cniVersion": "0.4.0", "supportedVersions": ["0.4.0"]}' ;;
ADD,*-witness-*) ;;
ADD,*) [ ! -e FOLDER/enforce ] || nsenter --net="$CNI_NETNS" ip route flush dev "$CNI_IFNAME" ;;
esac
[ "$CNI_COMMAND" != ADD ] ||
    echo "$configuration" | python3 -S -c 'import json, sys; json.dump(json.load(sys.stdin)["prevResult"], sys.stdout)'
"""


def _programs_folder():
    found = {Path(path).parent if (path := shutil.which(name)) else None for name in PROGRAMS}
    if len(found) == 1 and None not in found:
        return found.pop()

    def install(folder):
        debian._output(need_program("micromamba"), "create", "--yes", "--quiet", "--prefix", folder / "env",
                       "--override-channels", "--channel", "conda-forge", *PACKAGES)  # fmt: skip

    return debian._cached(f"kubernetes-{hashlib.sha256(repr(PACKAGES).encode()).hexdigest()[:12]}", install) / "env/bin"


def _image(name, files, **configuration):
    """As `docker save` writes it."""
    layer = engines.archive(files)
    described = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
        "os": "linux",
        "config": configuration,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    members = {"manifest.json": manifest, "config.json": described}
    return engines.archive({name: json.dumps(value).encode() for name, value in members.items()} | {"layer.tar": layer})


class Road:
    """A way to the API server from this host's loopback, which a test can cut."""

    def __init__(self, owner):
        self._cluster = owner
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=64)
        self._sockets = set()
        self._flowing = threading.Event()
        self._flowing.set()
        self._refusing = False
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, near):
        with near, contextlib.suppress(OSError):
            with self._cluster.network():
                far = socket.create_connection(("127.0.0.1", API_PORT))
            self._sockets.add(near)
            with far:
                if not self._refusing:
                    back = threading.Thread(target=self._copy, args=(far, near), daemon=True)
                    back.start()
                    self._copy(near, far)
                    back.join()
        self._sockets.discard(near)

    def _copy(self, source, target):
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(1 << 18)) and self._flowing.wait():
                target.sendall(data)
        self._flowing.wait()
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def drop(self):
        """Ends every connection, and takes new ones."""
        for each in list(self._sockets):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def cut(self):
        """Ends every connection, now and until `mend`."""
        self._refusing = True
        self.drop()

    def stall(self):
        """Nothing passes and nothing says so, as when a cable is pulled."""
        self._flowing.clear()

    def mend(self):
        self._refusing = False
        self._flowing.set()

    def close(self):
        self.mend()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.drop()


class Cluster(engines.Engine):
    def __init__(self, folder):
        super().__init__(folder, "")
        self._tokens = {user: secrets.token_hex(16) for user in ("admin", "tester")}
        self._roads = contextlib.ExitStack()
        self.road = self._roads.enter_context(contextlib.closing(Road(self)))

    def _write(self, name, content, mode=0o644):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)
        return path

    def kubeconfig(self, user, port):
        server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(self.folder / "server.pem")}
        return self._write(f"{user}-{port}.json", {
            "apiVersion": "v1", "kind": "Config", "current-context": "tests",
            "clusters": [{"name": "tests", "cluster": server}],
            "users": [{"name": user, "user": {"token": self._tokens[user]}}],
            "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": user, "namespace": NAMESPACE}}],
        })  # fmt: skip

    def provider(self, image=IMAGE, port=None, **settings):
        """`settings` are the deployment config's, and `port` is a Road's."""
        config = self._write(
            f"config-{secrets.token_hex(4)}.json", {"kubernetes": {"guest_image": GUEST_IMAGE} | settings}
        )
        env = {
            "KUBECONFIG": str(self.kubeconfig("tester", port or self.road.port)),
            "CORDON_CONFIG": str(config),
            "PATH": f"{self.folder}/bin:{SYSTEM_PATH}",
        }
        refused = ["\udcff"]  # A pod's paths are JSON, which carries only UTF-8.
        return Provider(
            "kubernetes", ["--image", image], env, host_tools=False, live_workspace=False, refuses_in_paths=refused
        )

    def kubectl(self, *arguments, input=None, check=True):
        """As the cluster's administrator."""
        argv = [self.folder / "bin/kubectl", "--kubeconfig", self.folder / f"admin-{self.road.port}.json", *arguments]
        env = {"HOME": str(self.folder)}
        done = subprocess.run(argv, input=input, env=env, capture_output=True, text=True, timeout=seconds(120))
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout

    def apply(self, manifest):
        self.kubectl("apply", "--validate=false", "--filename", "-", input=json.dumps(manifest))

    def pods(self):
        return json.loads(self.kubectl("get", "--raw", f"/api/v1/namespaces/{NAMESPACE}/pods"))["items"]

    @contextlib.contextmanager
    def network_policy(self, enforced):
        """Cordon's own policy is in place meanwhile."""
        self.kubectl("create", "--validate=false", "--filename", RECIPES / "network-policy.yaml")
        if enforced:
            self._write("enforce", "")
        try:
            yield
        finally:
            (self.folder / "enforce").unlink(missing_ok=True)
            self.kubectl("delete", "--filename", RECIPES / "network-policy.yaml")

    def _prepare_images(self):
        files = engines.busybox_files()
        self._write("images/busybox.tar", _image(IMAGE, files, Env=["PATH=/bin", "FROM_IMAGE=yes"]))
        self._write("images/pause.tar", _image(PAUSE_IMAGE, files, Cmd=["/bin/sleep", "86400"]))
        self._write("guest/Dockerfile", (RECIPES / "Dockerfile").read_text())
        for name in ("cordon-guest", "cordon-helper-static"):
            shutil.copy(BUILD / name, self.folder / "guest")

    def _prepare_runtime(self):
        folder = self.folder
        self._write("cni/enforcer", ENFORCER.replace("FOLDER", str(folder)), 0o755)
        for name in ("bridge", "host-local", "loopback"):
            (folder / "cni" / name).symlink_to(CNI_PLUGINS / name)
        addresses = {"type": "host-local", "subnet": "10.202.0.0/24", "dataDir": "/run/addresses"}
        plugins = [{"type": "bridge", "bridge": "pods", "isGateway": True, "ipam": addresses}, {"type": "enforcer"}]
        self._write("networks/pods.conflist", {"cniVersion": "0.4.0", "name": "pods", "plugins": plugins})
        specification = json.loads(debian._output(need_program("ctr"), "oci", "spec"))
        specification["linux"]["resources"]["pids"] = {"limit": COUNTED_PIDS}
        del specification["process"]["rlimits"]
        self._write("counted.json", specification)
        cri = 'plugins."io.containerd.grpc.v1.cri"'
        self._write("containerd.toml", f"""
            version = 2
            root = "{folder}/node/containerd"
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [{cri}]
            sandbox_image = "{PAUSE_IMAGE}"
            disable_apparmor = true
            restrict_oom_score_adj = true
            [{cri}.cni]
            bin_dir = "{folder}/cni"
            conf_dir = "{folder}/networks"
            [{cri}.containerd.runtimes.runc]
            runtime_type = "io.containerd.runc.v2"
            [{cri}.containerd.runtimes.{COUNTED_CLASS}]
            runtime_type = "io.containerd.runc.v2"
            base_runtime_spec = "{folder}/counted.json"
        """)  # fmt: skip

    def _prepare(self, programs):
        self._prepare_images()
        self._prepare_runtime()
        (self.folder / "bin").mkdir()
        shutil.copy(programs / "kubectl", self.folder / "bin")  # The cache may be closed to other users.
        debian._output(
            need_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=tests", "-addext",
            "subjectAltName=IP:127.0.0.1", "-keyout", "server.key", "-out", "server.pem", cwd=self.folder,
        )  # fmt: skip
        self._write("users.csv", "{admin},admin,1,system:masters\n{tester},tester,2\n".format(**self._tokens))
        self.kubeconfig("admin", API_PORT).rename(self.folder / "node.json")
        self.kubeconfig("admin", self.road.port)
        self._write("kubelet.json", {
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"}, "featureGates": {"KubeletInUserNamespace": True},
            "cgroupDriver": "cgroupfs", "cgroupsPerQOS": False, "enforceNodeAllocatable": [], "failSwapOn": False,
            "evictionHard": {"nodefs.available": "1%"}, "imageGCHighThresholdPercent": 100,
            "makeIPTablesUtilChains": False, "resolvConf": "",
        })  # fmt: skip

    def _start(self, programs):
        join = "".join(f"echo $$ >{folder}/cgroup.procs; " for folder in self.cgroups.folders)
        unshare = "unshare --mount --net --pid --uts --ipc --cgroup --fork --kill-child --mount-proc"
        env = {"PATH": f"{SYSTEM_PATH}:{programs}", "HOME": str(self.folder), "TMPDIR": "/run"}
        with (self.folder / "node.log").open("wb") as log:
            self.process = subprocess.Popen(
                ["sh", "-c", f'{join}exec setpriv --pdeathsig KILL {unshare} sh "$0"',
                 Path(__file__).with_name("cluster_node.sh")],
                env=env | {"NODE_ADDRESS": NODE_ADDRESS, "GUEST_IMAGE": GUEST_IMAGE},
                cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True,
            )  # fmt: skip
        wait_for(lambda: self._logs_unless_running() or (self.folder / "kubelet.log").exists(), "the cluster", 300)
        self.kubectl("create", "--validate=false", "--filename", RECIPES / "namespace.yaml")
        self.kubectl("create", "serviceaccount", "default")
        for role in ("cordon", "cordon-network"):  # The second exists only with the network policy.
            self.kubectl("create", "rolebinding", role, "--role", role, "--user", "tester")
        runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": COUNTED_CLASS}}
        self.apply(runtime | {"handler": COUNTED_CLASS})
        self.kubectl("wait", "--for=create", "node/node", "--timeout=110s")
        self.kubectl("wait", "--for=condition=Ready", "node/node", "--timeout=110s")

    def _logs_unless_running(self):
        assert self.process.poll() is None, "".join(path.read_text()[-2000:] for path in self.folder.glob("*.log"))

    def _stop(self):
        self._roads.close()
        if self.process:
            self.process.kill()
            self.process.wait()
        self.cgroups.remove()


@contextlib.contextmanager
def cluster():
    if os.geteuid() != 0:
        unavailable("starting a cluster takes root")
    for program in ("containerd", "runc", "podman", "ip"):
        need_program(program)
    if not (CNI_PLUGINS / "bridge").exists():
        unavailable("containernetworking-plugins is not installed")
    programs = _programs_folder()
    with scratch_folder() as folder:
        running = Cluster(folder)
        try:
            running._prepare(programs)
            running._start(programs)
            yield running
        finally:
            running._stop()
