"""The rules on includes that the build enforces."""

from tests.support import ROOT, Case


class Includes(Case):
    def complaint_about(self, path, text):
        """Returns what the check says of a tree that has only that file."""
        file = self.dir / "tree" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        script = ROOT / "scripts/check-includes.cmake"
        done = self.command("cmake", f"-DROOT={self.dir / 'tree'}", "-P", script, check=False)
        file.unlink()
        self.assertEqual(done.returncode != 0, bool(done.stderr))
        return " ".join(done.stderr.split())

    def test_a_header_must_include_the_integers_that_it_uses(self):
        use = "#include <string>\nuint64_t Count();\n"
        self.assertIn("must include <cstdint>", self.complaint_about("schema/a.h", use))
        self.assertEqual(self.complaint_about("schema/a.h", "#include <cstdint>\n" + use), "")
