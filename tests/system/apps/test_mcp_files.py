"""The tools of `cordon mcp` that edit, search and show files."""

import base64

import pytest

from support import need_program
from support.mcp import Connection

pytestmark = pytest.mark.once


def test_an_edit_keeps_every_other_byte_the_line_ends_and_the_mode(cordon):
    connection = Connection(cordon)
    (cordon.workspace / "link").symlink_to("file")
    for before, old, new, after in [
        (b"a\nb\nc", "b\n", "", b"a\nc"),
        (b"\xef\xbb\xbfcaf\xe9\0 one", "one", "twé", b"\xef\xbb\xbfcaf\xe9\0 tw\xc3\xa9"),
        (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "\r\nc", b"a\r\nc\r\n"),
        (b"a\r\nb\nc\r\n", "b", "b\nb", b"a\r\nb\nb\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"a.*b", ".*", r"\1&$0", rb"a\1&$0b"),
    ]:
        file = cordon.write("file", before)
        file.chmod(0o750)
        text, failed = connection.call("edit_file", path="link", old_string=old, new_string=new)
        assert not failed and file.read_bytes() == after, text
        assert file.stat().st_mode & 0o777 == 0o750 and (cordon.workspace / "link").is_symlink()


def test_an_edit_needs_one_match_or_leave_to_replace_all(cordon):
    file = cordon.write("file", "x\naaa\nx\n")
    connection = Connection(cordon)
    for old, new, words in [
        ("x", "y", "lines 1 and 3"),
        ("aa", "y", "more than once"),
        ("X", "y", "not in the file"),
        ("", "y", "empty"),
        ("x", "x", "the same"),
    ]:
        text, failed = connection.call("edit_file", path="file", old_string=old, new_string=new)
        assert failed and words in text
    text, failed = connection.call(
        "edit_file", path="file", old_string="a", new_string="y" * (12 << 20), replace_all=True
    )
    assert failed and "32 MiB" in text and file.read_text() == "x\naaa\nx\n"
    text, _ = connection.call("edit_file", path="file", old_string="x", new_string="xx", replace_all=True)
    assert text == "Replaced 2 matches in file, from line 1" and file.read_text() == "xx\naaa\nxx\n"
    assert connection.call("edit_file", path="no/file", old_string="a", new_string="b")[1]
    assert not (cordon.workspace / "no").exists()


def test_an_edit_of_a_guarded_file_is_held(cordon):
    file = cordon.write(".mcp.json", "{}")
    text, _ = Connection(cordon).call("edit_file", path=".mcp.json", old_string="{}", new_string="[]")
    assert "held: .mcp.json" in text and file.read_text() == "{}"


def test_an_image_is_typed_by_its_contents(cordon):
    connection = Connection(cordon)
    for kind, start in [("png", b"\x89PNG\r\n\x1a\n"), ("jpeg", b"\xff\xd8\xff\xe0"), ("webp", b"RIFF\0\0\0\0WEBP")]:
        contents = start + bytes(range(256)) * 400
        cordon.write("picture.gif", contents)
        [block] = connection.result(connection.begin("read_image", path="picture.gif"))["content"]
        assert block["mimeType"] == f"image/{kind}" and base64.b64decode(block["data"]) == contents
    for contents, words in [(b"<svg/>", "not a PNG"), (b"", "not a PNG"), (b"GIF89a" + bytes(4 << 20), "3.75 MiB")]:
        cordon.write("picture.png", contents)
        text, failed = connection.call("read_image", path="picture.png")
        assert failed and words in text


@pytest.fixture(params=["gnu", "busybox"])
def search(cordon, request):
    for name in ["a.c", "src/b.h", "src/deep/c.c", "-d/e:f.py", "node_modules/m/g.c"]:
        cordon.write(name, "one\nTwo 22 $(touch ran)\n")
    flags = []
    if request.param == "busybox":
        folder = cordon.mkdir(cordon.workspace / ".venv")
        for name in ["find", "grep"]:
            (folder / name).symlink_to(need_program("busybox"))
        flags = ["--env", f"PATH={folder}"]
    connection = Connection(cordon, *flags)

    def lines(fails=False, **arguments):
        text, failed = connection.call("search", **arguments)
        assert failed == fails, text
        return sorted(text.splitlines())

    lines.has_perl_syntax = request.param == "gnu"
    return lines


def test_search_finds_names_and_lines(cordon, search):
    assert search(glob="*.c") == ["a.c", "src/deep/c.c"]
    assert search(glob="src/*.{c,h}") == ["src/b.h"]
    assert search(glob="src/**/*.{c,h}") == ["src/b.h", "src/deep/c.c"]
    assert search(glob="deep/*", path="src") == ["src/deep/c.c"]
    assert search(glob="src/deep") == search(glob="deep") == ["src/deep/c.c"]
    cordon.write("10:30:00.log", "late\n")
    assert search(pattern="late", glob="*.log") == ["10:30:00.log:1:late"]
    assert search(path="node_modules") == ["node_modules/m/g.c"]
    assert search(pattern="^(one|three)$", path="-d") == ["-d/e:f.py:1:one"]
    assert search(pattern="two", path="a.c") == ["[no matches]"]
    assert search(pattern="two", path="a.c", ignore_case=True) == ["a.c:2:Two 22 $(touch ran)"]
    assert search(pattern="$(touch ran)", literal=True, glob="*.h") == ["src/b.h:2:Two 22 $(touch ran)"]
    assert not (cordon.workspace / "ran").exists()
    digits = search(pattern=r"\d{2}", path="a.c", fails=not search.has_perl_syntax)
    assert ("a.c:2:" if search.has_perl_syntax else "POSIX extended") in digits[0]
    assert "grep" in search(pattern="(", fails=True)[0]
    assert "No such file" in search(path="gone", fails=True)[0]
    assert "negated" in search(glob="!*.c", fails=True)[0]
    assert "alternatives" in search(glob="{a,b}" * 20, fails=True)[0]


def test_search_is_bounded(cordon, search):
    cordon.write("many", "match\n" * 100000)
    cordon.write("wide", "é" * 500000 + "needle\n")
    found = search(pattern="match")
    assert len(found) == 201 and found[0].startswith("[truncated")
    assert len("\n".join(search(pattern="match", max_results=10**6))) < 66000
    [line] = search(pattern="needle")
    assert line.startswith("wide:1:éé") and line.endswith("é [...]") and len(line) < 400


def test_search_says_what_the_sandbox_lacks_and_keeps_to_its_view(cordon):
    cordon.write("denied", "dummy-secret")
    text, failed = Connection(cordon, "--allow-command", "bash", "--allow-command", "find").call("search", pattern="a")
    assert failed and "needs the program grep" in text
    assert "denied:1:dummy-secret" in Connection(cordon).call("search", pattern="dummy-")[0]
    assert "dummy-secret" not in Connection(cordon, "--deny", "denied").call("search", pattern="dummy-")[0]
