"""E2B's code interpreter, which `cordon serve` copies into a sandbox and starts there when it is first called.

    client -> the server's proxy -> service -> context -> kernel -> python_kernel, program_kernel or an installed one

All of it is as untrusted as the code that it runs. It needs only what ipykernel brings, and Python 3.9.
"""
