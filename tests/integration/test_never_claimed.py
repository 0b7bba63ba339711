"""What `run --native` sees being made, and must leave to the user."""

import os
import sys

from tests.support import SHM, Case, in_namespaces

EDITS = {
    "sed": "sed -i s/old/new/ settings",
    "sed with a backup": "sed -i.bak s/old/new/ settings",
    "a rename over it": "echo new >draft; mv draft settings",
    "two renames over it": "for i in 1 2; do echo new >draft; mv draft settings; done",
    "one way after another": "sed -i s/old/newer/ settings; install $SOURCE settings",
    "an editor": "mv settings settings~; echo new >settings; rm settings~",
    "install": "install $SOURCE settings",
}
# However young its source is, nothing shows that it is not the only copy of the user's data.
MOVES = {
    "a move from another disk": "cp $SOURCE $SOURCE.copy; mv $SOURCE.copy settings",
    "a move of what sed has written": "sed -i s/x/y/ $SOURCE; mv $SOURCE settings",
    "a move into a draft": f"""{sys.executable} -c '
import os, shutil, tempfile
draft = tempfile.mkstemp(dir=".")[1]
shutil.move(os.environ["SOURCE"], draft); os.replace(draft, "settings")'""",
}


def files():
    return sorted(str(path.relative_to(SHM)) for path in SHM.glob("[!.]*/**/*") if path.is_file())


class NeverClaimed(Case):
    def native(self, script, *flags):
        (self.dir / "source").write_text("new\n")
        env = {"SOURCE": str(self.dir / "source")}
        self.cli("run", "--native", *flags, "--", "sh", "-ec", script, cwd=SHM, env=env)
        self.cli("sweep")

    @in_namespaces()
    def test_a_file_that_replaces_the_users_own(self):
        for way, script in {**EDITS, **MOVES}.items():
            with self.subTest(way):
                (SHM / "settings").write_text("old\n")
                self.native(f"{script}; echo x >scratch")
                self.assertEqual((SHM / "settings").read_text(), "new\n")
                self.assertFalse((SHM / "scratch").exists())

    @in_namespaces()
    def test_a_file_that_replaces_the_runs_own_is_still_the_runs(self):
        for way, script in EDITS.items():
            with self.subTest(way):
                self.native(f"echo old >settings; {script}")
                self.assertEqual(list(SHM.glob("[!.]*")), [])

    @in_namespaces()
    def test_a_file_that_is_moved_in_from_disk(self):
        for way, script in MOVES.items():
            for before in ("true", "echo old >settings"):
                with self.subTest(way, before=before):
                    self.native(f"{before}; {script}")
                    self.assertEqual((SHM / "settings").read_text(), "new\n")
                    (SHM / "settings").unlink()

    @in_namespaces()
    def test_a_file_in_a_directory_that_the_run_did_not_make(self):
        (SHM / "repository").mkdir()
        self.native("""
            mkdir repository/objects; echo x >repository/objects/a; echo x >repository/index
            echo x >draft; mv draft repository/moved; mktemp repository/tmp.XXXX >/dev/null
            mkdir -p own/deeper/; echo x >own/deeper/a; echo x >$(mktemp -d own.XXXX)/b
        """)
        self.assertEqual([name.partition("/")[0] for name in files()], ["repository"] * 4)

    @in_namespaces()
    def test_a_file_that_may_hold_the_data_of_the_users_own(self):
        (SHM / "notes").write_text("mine")
        self.native("echo log >notes-wal; echo $$ >notes.pid")
        self.assertEqual(sorted(path.name for path in SHM.glob("[!.]*")), ["notes", "notes-wal"])
        self.native("gzip notes")
        self.native("gunzip notes.gz")
        self.assertEqual((SHM / "notes").read_text(), "mine")

    @in_namespaces()
    def test_the_files_of_a_directory_that_replaces_the_users_own(self):
        (SHM / "data").mkdir()
        (SHM / "data/a").write_text("mine")
        self.native("mv data old; cp -r old data; rm -r old")
        self.assertEqual(files(), ["data/a"])

    @in_namespaces()
    def test_unless_a_glob_names_it(self):
        (SHM / "locks").mkdir()
        self.native("touch locks/a.lock locks/notes", "--files", SHM / "locks/*.lock")
        self.assertEqual(files(), ["locks/notes"])

    @in_namespaces()
    def test_the_runs_notes_go_with_it(self):
        count = "ls $SHMWARDEN_JOB_FILE.notes | wc -l"
        self.native(f"mkdir own; n=$({count}); rmdir $(mktemp -d x.XXXX); test $n = $({count})")
        self.assertEqual(os.listdir(self.scope() / "jobs"), [])
