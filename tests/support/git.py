"""The gits whose own answers the tests compare with."""

from . import debian
from .build import need_program

NEWEST = "git=2.56"


def newest_git_folder():
    """The bin folder of conda-forge's git."""

    def install(folder):
        debian._output(need_program("micromamba"), "create", "--yes", "--quiet", "--prefix", folder / "env",
                       "--override-channels", "--channel", "conda-forge", NEWEST)  # fmt: skip

    return debian._cached(NEWEST.replace("=", "-"), install) / "env/bin"
