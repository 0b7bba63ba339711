"""Notes the command line of each interpreter, so that no short-lived stock tracker is missed."""

import os

with open("/proc/self/cmdline", "rb") as _mine, open(os.environ["INTERPRETER_LOG"], "ab") as _log:
    _log.write(_mine.read().replace(b"\n", b" ") + b"\n")
