"""`python -m cordon` is the package's own copy of the command."""

import os
import signal
import sys

from ._library import NATIVE

# Python ignores these, and the command would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(os.path.join(NATIVE, "cordon"), ["cordon", *sys.argv[1:]])
