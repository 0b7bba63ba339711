"""PyInstaller finds the hook in this directory through the wheel's entry point."""

import os


def get_hook_dirs() -> "list[str]":
    return [os.path.dirname(__file__)]
