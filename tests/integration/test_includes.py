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

    def test_an_include_may_not_point_up_the_layers(self):
        for path, header in [
            ("common/base/a.h", '"common/sys/fd.h"'),
            ("common/kinds/a.cc", '"schema/model.h"'),
            ("schema/a.cc", "<shmwarden/shmwarden.h>"),
            ("libclient/link/a.cc", '"libclient/abi/hooks.h"'),
            ("libclient/abi/a.cc", "<tracker/core/core.h>"),
            ("tracker/core/a.h", '"tracker/store/store.h"'),
            ("tracker/engine/a.cc", '"tracker/cli/output/table.h"'),
            ("tracker/cli/commands/a.cc", '"tests/sim/world.h"'),
        ]:
            with self.subTest(path):
                self.assertIn("is above", self.complaint_about(path, f"#include {header}\n"))

    def test_an_include_may_point_down_or_sideways(self):
        text = '#include <vector>\n#include "tracker/api/router.h"\n#include "schema/model.h"\n'
        self.assertEqual(self.complaint_about("tracker/api/a.cc", text), "")

    def test_neither_a_relative_path_nor_a_new_directory_gets_around_the_layers(self):
        relative = '#include "../../schema/model.h"\n'
        self.assertIn("hides its layer", self.complaint_about("common/sys/a.cc", relative))
        self.assertIn("in no layer", self.complaint_about("common/other/a.cc", ""))

    def test_the_core_cannot_reach_the_system(self):
        for header in ["<unistd.h>", "<sys/stat.h>", '"common/sys/process.h"']:
            with self.subTest(header):
                complaint = self.complaint_about("tracker/core/a.cc", f"#include {header}\n")
                self.assertIn("no system call", complaint)
