"""Rootless containers: users who are each root in a user namespace, on one /dev/shm."""

import subprocess

from tests.support import SHM, Case, in_namespaces, needs_root

USERS = (60001, 60002, 60003)


def as_user(user, *flags):
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "unshare", *flags]


@needs_root
class Rootless(Case):
    def setUp(self):
        if subprocess.run([*as_user(USERS[0], "--map-root-user"), "true"]).returncode != 0:
            self.skipTest("ordinary users may not make user namespaces here")
        super().setUp()

    def check_each_user_has_a_tracker(self, *flags):
        del self.env["SHMWARDEN_DIR"]
        shmwarden = self.install()
        programs = []
        for user in USERS:
            prefix = [*as_user(user, *flags), shmwarden, "run", "--"]
            programs.append(self.program(run=None, prefix=prefix).do(f"make('of-{user}')"))
        for index, (user, program) in enumerate(zip(USERS, programs)):
            self.assertEqual(program.eval("resource_tracker._resource_tracker._pid"), None)
            program.kill(group=True)
            self.assert_goes(f"of-{user}")
            self.assertEqual(len(list(SHM.glob("of-*"))), len(USERS) - index - 1)
            self.assertEqual(program.stderr, "")
        self.assertEqual(sorted(path.stat().st_uid for path in SHM.iterdir()), list(USERS))

    @in_namespaces()
    def test_users_who_are_mapped_to_root(self):
        self.check_each_user_has_a_tracker("--map-root-user")

    @in_namespaces()
    def test_users_who_are_not_mapped_and_so_look_alike(self):
        self.check_each_user_has_a_tracker("--user")
