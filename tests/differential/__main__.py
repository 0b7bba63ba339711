"""Runs many programs on one interpreter. `scripts/soak differential` calls it."""

import argparse
import collections
import secrets
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.support import Case

from .excuses import ROWS
from .generate import steps_for
from .runner import Runner


def parse_options():
    parser = argparse.ArgumentParser("python3 -m tests.differential", description=__doc__)
    parser.add_argument("count", type=int, help="how many programs to run")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9), help="the first one")
    parser.add_argument("--python", default=sys.executable, help="the interpreter that runs them")
    parser.add_argument("--jobs", type=int, default=1, help="how many run at once")
    parser.add_argument("--replays", type=int, default=1, help="how many failures to print in full")
    return parser.parse_args()


def soak(runner, threads, options):
    seeds = range(options.seed, options.seed + options.count)
    print(f"{options.python}: {options.count} programs from seed {options.seed}", flush=True)
    excused, failures = collections.Counter(), 0
    results = threads.map(lambda seed: runner.check(steps_for(seed)), seeds)
    for seed, (verdict, steps) in zip(seeds, results):
        excused.update(verdict.rows)
        if verdict.failure:
            failures += 1
            describe = runner.replay if failures <= options.replays else runner.summary
            print(describe(seed, verdict, steps), flush=True)
    print(f"{options.count} programs ran, and {failures} failed. Programs that each row excused:")
    for row in ROWS:
        print(f"{excused[row]:7}  {row}")
    return 1 if failures else 0


def main():
    options = parse_options()
    case, threads = Case(), ThreadPoolExecutor(options.jobs)
    case.setUp()
    try:
        return soak(Runner(case, options.python), threads, options)
    finally:
        threads.shutdown(cancel_futures=True)
        case.doCleanups()


sys.exit(main())
