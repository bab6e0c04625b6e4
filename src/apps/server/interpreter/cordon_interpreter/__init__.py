"""E2B's code interpreter, which `cordon serve` copies into a sandbox and starts there when it is first called.

    client -> the server's proxy -> service -> context -> kernel -> python_kernel, program_kernel or an installed one

All of it is as untrusted as the code that it runs. It needs only what ipykernel brings, and Python 3.9.
"""

import os
import signal
import threading
import time


def end_with_service() -> None:
    """For a kernel. Older ipykernels notice that their parent has gone only where process 1 adopts them."""

    def watch() -> None:
        while os.getppid() == service:
            time.sleep(1)
        os.killpg(0, signal.SIGKILL)

    service = int(os.environ["JPY_PARENT_PID"])
    threading.Thread(target=watch, daemon=True).start()
