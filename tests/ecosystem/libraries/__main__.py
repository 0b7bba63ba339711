"""Prints the versions and the table to stdout, and what failed to stderr."""

import argparse
import platform
import sys
import unittest
from importlib.metadata import version

from . import endings, launchers, throughput

PACKAGES = ("grain", "mosaicml-streaming", "torch", "joblib", "multiprocess")


def main():
    parser = argparse.ArgumentParser(prog="tests/ecosystem/libraries/run")
    parser.add_argument("--throughput", action="store_true", help="measure speed, not leaks")
    parser.add_argument("--launchers", action="store_true", help="not the data loaders")
    parser.add_argument("libraries", nargs="*", metavar="LIBRARY", help="default: all")
    options = parser.parse_args()
    module, case = (
        (throughput, throughput.Throughput)
        if options.throughput
        else (launchers, launchers.Launchers)
        if options.launchers
        else (endings, endings.Endings)
    )
    known = [name.removeprefix("test_") for name in vars(case) if name.startswith("test_")]
    for library in options.libraries:
        if library not in known:
            parser.error(f"no pipeline named {library!r}; use {', '.join(known)}")

    versions = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    print(f"Python {platform.python_version()}, {versions}\n")
    print(module.HEADER, flush=True)
    failed = False
    for library in options.libraries or known:
        result = case(f"test_{library}").run(unittest.TestResult())
        sys.stdout.flush()
        for _, text in [*result.errors, *result.failures, *result.skipped]:
            print(f"{library}: {text}", file=sys.stderr)
            failed = True
    return failed


sys.exit(main())
