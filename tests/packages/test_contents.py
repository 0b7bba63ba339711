"""What is inside the files that scripts/package has built, for both architectures."""

import re
import zipfile

from tests.support import ROOT, Case

DIST = ROOT / "dist"
DEBIAN_NAME = {"x86_64": "amd64", "aarch64": "arm64"}
MACHINE = {"x86_64": "X86-64", "aarch64": "AArch64"}
OF_GLIBC = r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux-[\w-]+\.so\.\d"
# A name or a phrase that only that library's notice has.
NOTICES = {
    "SQLite": "D. Richard Hipp",
    "libuv": "Joyent",
    "spdlog": "Gabi Melman",
    "fmt": "Victor Zverovich",
    "nlohmann json": "Niels Lohmann",
    "toml++": "Mark Gillard",
    "libstdc++ and libgcc": "GCC RUNTIME LIBRARY EXCEPTION",
}


class Contents(Case):
    def unpacked(self):
        """Yields the architecture and the files of each wheel, tarball and Debian package."""
        for architecture, debian_name in DEBIAN_NAME.items():
            wheel, tarball, deb = places = [
                self.dir / f"{form}-{architecture}" for form in ("wheel", "tarball", "deb")
            ]
            (file,) = DIST.glob(f"*-py3-none-manylinux_2_28_{architecture}.whl")
            with zipfile.ZipFile(file) as archive:
                archive.extractall(wheel)
            (file,) = DIST.glob(f"*-linux-{architecture}.tar.gz")
            self.command("tar", "-xf", file, f"--one-top-level={tarball.name}")
            (file,) = DIST.glob(f"*_{debian_name}.deb")
            self.command("dpkg-deb", "--extract", file, deb)
            for place in places:
                yield architecture, [path for path in place.rglob("*") if path.is_file()]

    def test_the_binaries_need_nothing_but_glibc_2_28(self):
        for architecture, files in self.unpacked():
            binaries = [file for file in files if file.read_bytes().startswith(b"\x7fELF")]
            names = {file.name.partition(".")[0] for file in binaries}
            self.assertEqual(names, {"shmwarden", "libshmwarden", "libshmwarden-preload"})
            for file in binaries:
                with self.subTest(str(file)):
                    self.assert_portable(file, architecture)

    def assert_portable(self, file, architecture):
        facts = self.command("readelf", "--wide", "-hSdV", file).stdout
        self.assertRegex(facts, f"Machine:.*{MACHINE[architecture]}")
        self.assertNotRegex(facts, r"RPATH|RUNPATH|\.symtab|\.debug_|GLIBC_PRIVATE")
        self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", facts))), 28)
        self.assertFalse(bytes(ROOT) in file.read_bytes(), "it has the checkout's path in it")
        needed = re.findall(r"NEEDED.*\[(.*)\]", facts)
        self.assertEqual([name for name in needed if not re.fullmatch(OF_GLIBC, name)], [])
        if "preload" in file.name:
            self.assertEqual([name for name in needed if name.startswith("lib")], ["libc.so.6"])

    def test_each_carries_the_notices_of_the_libraries_in_it(self):
        for _, files in self.unpacked():
            (file,) = (file for file in files if file.name == "THIRD-PARTY-NOTICES")
            sections = dict(
                re.findall(r"^={8} ([^,\n]*)(.*?)(?=^={8} |\Z)", file.read_text(), re.S | re.M)
            )
            for library, phrase in NOTICES.items():
                self.assertIn(phrase, sections[library], file)
            self.assertIn("The text of /usr/share/common-licenses/GPL-3 ========", sections)

    def test_the_wheels_have_the_start_up_files_at_their_top(self):
        for architecture in DEBIAN_NAME:
            (file,) = DIST.glob(f"*_{architecture}.whl")
            with zipfile.ZipFile(file) as archive:
                at_top = {name for name in archive.namelist() if "/" not in name}
            self.assertEqual(at_top, {"shmwarden.pth", "shmwarden.start", "_shmwarden_start.py"})

    def test_the_tarballs_have_the_headers_the_manual_and_the_completions(self):
        for architecture in DEBIAN_NAME:
            (file,) = DIST.glob(f"*-linux-{architecture}.tar.gz")
            for path, text in [
                ("include/shmwarden/shmwarden.h", "shmwarden_open"),
                ("share/man/man1/shmwarden.1", ".TH"),
                ("share/bash-completion/completions/shmwarden", "complete"),
                ("share/zsh/vendor-completions/_shmwarden", "compdef"),
            ]:
                self.assertIn(
                    text, self.command("tar", "-xOf", file, "--wildcards", f"*/{path}").stdout
                )

    def test_lintian_finds_no_error(self):
        for debian_name in DEBIAN_NAME.values():
            (file,) = DIST.glob(f"*_{debian_name}.deb")
            self.command("lintian", "--fail-on=error", "--no-override", file, timeout=300)
