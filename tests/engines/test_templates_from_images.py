"""E2B's templates, built from the image of a profile: in a container, and in a virtual machine."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from support import debian, engines, need_program
from support.e2b import e2b_world
from support.virtual import PATIENT_BOOT, busybox_root

pytestmark = pytest.mark.once

SCRIPT = r"""
    open("note", "w").write("copied")
    def build(text):
        template = Template(file_context_path=".").from_image(given["image"]).set_workdir("app").copy("note", ".")
        template = template.set_envs({"A": "$HOME/a"}).run_cmd(f"echo {text} $A > built")
        Template.build(template.set_start_cmd("echo $B >> starts; sleep 600", wait_for_file("starts")), "app")

    build("first")
    build("second")
    box = Sandbox.create("app", envs={"B": "caller"}, request_timeout=300)
    equal(sh(box, "cat /origin note built starts; echo $A"), "image copiedsecond /home/user/a\ncaller\n/home/user/a\n")
    box.kill()
    with raises(BuildException, "private.root"):
        Template.build(Template().from_image(given["image"]).run_cmd("true", user="root"), "root")
"""


def image_files():
    """Beside busybox."""
    bash = need_program("bash")
    libraries = re.findall(r"/\S+", subprocess.run(["ldd", bash], capture_output=True, text=True).stdout)
    return {path.lstrip("/"): Path(path) for path in libraries} | {"bin/bash": Path(bash), "origin": b"image "}


def build_from(cordon, **profile):
    cordon.write(cordon.home / ".config/cordon/profiles/a.json", json.dumps({"id": "a", "version": 1} | profile))
    with e2b_world(cordon, tls=False) as e2b:
        e2b.py(SCRIPT, image=profile["image"], timeout=600)


@pytest.mark.parametrize("container_provider", ["docker"])
def test_in_a_container(cordon, engine):
    cordon.env |= engine.env
    image = engine.add_image("cordon.test/bash:1", engines.busybox_files() | image_files())
    build_from(cordon, provider="docker", image=image)


@pytest.mark.as_root
def test_in_a_virtual_machine(cordon):
    need_program("qemu-system-x86_64")
    cordon.env["CORDON_VM_IMAGES"] = str(cordon.mkdir(cordon.root / "images"))
    root = busybox_root(cordon.root / "image", image_files())
    cordon("image", "build", "--root", root, "--kernel", debian.kernel().image, *PATIENT_BOOT, timeout=300).ok()
    build_from(cordon, provider="qemu", image="default", memory="512M")
