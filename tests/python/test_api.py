"""shmwarden.SharedMemory, track and resources."""

import json
import os
import re

from tests.support import BUILD, ROOT, SHM, Case, ProgramError


class Api(Case):
    def user(self, code="", **how):
        return self.program(f"import shmwarden; NAME = {self.name()!r}", **how).do(code)

    def test_of_many_that_create_or_attach_exactly_one_creates(self):
        programs = [self.user() for _ in range(6)]
        race = "[shmwarden.SharedMemory(NAME + str(n), None, 1 << 20) for n in range(20)]"
        for program in programs:
            program.begin(f"[[one.created, len(one.buf)] for one in {race}]", "eval")
        for outcomes in zip(*[program.reply() for program in programs]):
            self.assertEqual(sorted(outcomes), [[False, 1 << 20]] * 5 + [[True, 1 << 20]])

    def test_it_works_without_the_shim_and_reserves_its_pages(self):
        how = {"run": None, "env": {"PYTHONPATH": str(BUILD / "python")}}
        creator = self.user(
            "with shmwarden.SharedMemory(NAME, True, 1 << 20) as s: s.buf[0] = 7", **how
        )
        self.assertEqual(os.stat(SHM / self.name()).st_blocks * 512, 1 << 20)
        attacher = self.user(**how)
        self.assertEqual(attacher.eval("shmwarden.SharedMemory(NAME).buf[0]"), 7)
        attacher.kill()
        self.assert_stays(self.name())
        creator.kill()
        self.assert_goes(self.name())

    def test_it_pickles_as_an_attach_also_out_of_a_worker(self):
        program = self.user("""
            with mp.get_context("spawn").Pool(1) as pool:
                segment = pool.apply(shmwarden.SharedMemory, (NAME, True, 9))
        """)
        self.assertEqual(program.eval("[segment.created, segment.size]"), [False, 9])
        self.assert_stays(self.name())
        program.do("segment.close(); segment.close(); segment.unlink()")
        self.assertIsNone(self.listed(self.name()))

    def test_closing_ends_a_last_users_hold(self):
        creator = self.user("shmwarden.SharedMemory(NAME, True, 9, lifetime='last-user')")
        attacher = self.user("segment = shmwarden.SharedMemory(NAME)")
        creator.kill()
        self.assert_stays(self.name())
        attacher.do("segment.close()")
        self.assert_goes(self.name())

    def test_unlink_spares_a_successor(self):
        program = self.user("segment = shmwarden.SharedMemory(NAME, True, 9)")
        (SHM / self.name()).unlink()
        self.segment()
        with self.assertRaisesRegex(ProgramError, "replaced"):
            program.do("segment.unlink()")
        program.kill()
        self.assert_stays(self.name())

    def test_track_takes_a_relative_path_and_resources_lists_it(self):
        (self.dir / "scratch/inner").mkdir(parents=True)
        (self.dir / "scratch/inner/data").write_bytes(b"12345")
        program = self.user("import pathlib; shmwarden.track('dir', pathlib.Path('scratch'))")
        (row,) = program.eval("shmwarden.resources()")
        self.assertEqual([row["name"], row["bytes"]], [str(self.dir / "scratch"), 5])
        program.kill()
        self.assert_goes(self.dir / "scratch")

    def test_every_public_list_of_the_kinds_agrees_with_the_library(self):
        program = self.user("import typing; from shmwarden import _library, _ownership")
        numbers = program.eval("_library.KINDS")
        kinds = sorted(numbers, key=numbers.get)
        self.assertEqual([numbers[kind] for kind in kinds], list(range(1, len(kinds) + 1)))
        self.assertEqual(list(program.eval("typing.get_args(_ownership.Kind)")), kinds)
        schema = json.loads((ROOT / "schema/protocol.schema.json").read_text())
        self.assertEqual(schema["$defs"]["kind"]["enum"], kinds)

        headers = ROOT / "libclient/include/shmwarden"
        in_c = re.search(r"shmwarden_kind \{(.*?)\}", (headers / "shmwarden.h").read_text(), re.S)
        self.assertEqual(
            re.findall(r"SHMWARDEN_(\w+)", in_c[1]),
            [kind.upper().replace("-", "_") for kind in kinds],
        )
        in_cpp = re.search(r"class Kind \{(.*?)\}", (headers / "shmwarden.hpp").read_text(), re.S)
        self.assertEqual(
            re.findall(r"\bk(\w+)", in_cpp[1]), [kind.title().replace("-", "") for kind in kinds]
        )

    def test_bad_input_names_its_cause(self):
        program = self.user(f"held = shmwarden.SharedMemory({self.name('held')!r}, True, 9)")
        for call, error in [
            ("SharedMemory(NAME)", "FileNotFoundError"),
            ("SharedMemory()", "ValueError.*name"),
            ("SharedMemory(NAME, True)", "ValueError.*size"),
            ("SharedMemory(NAME, True, -1)", "ValueError.*size"),
            ("SharedMemory('a/b', True, 1)", "ValueError.*second '/'"),
            ("SharedMemory('a\\0b', True, 1)", "ValueError.*NUL"),
            ("SharedMemory(held.name, True, 9)", "FileExistsError"),
            ("SharedMemory(held.name, None, 10)", "ValueError.*9 bytes"),
            ("SharedMemory(NAME, True, 1, lifetime='ever')", "ValueError.*lifetime 'ever'"),
            ("track('pipe', NAME)", "ValueError.*kind 'pipe'"),
            ("track('shm', NAME)", "FileNotFoundError.*does not exist"),
            ("transfer('shm', held.name, 2**22 + 1)", "ProcessLookupError"),
        ]:
            with self.assertRaisesRegex(ProgramError, error):
                program.do(f"shmwarden.{call}")
        self.assertEqual([row["owner"]["pid"] for row in self.query("ls")], [program.pid])
