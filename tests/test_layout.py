"""The rules of the source tree, which docs/architecture.md gives under "Folders"."""

import re
import unittest
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = {
    path.relative_to(ROOT): path.read_text(encoding="utf-8")
    for top in ("engine", "ui", "app", "tests")
    for path in sorted((ROOT / top).rglob("*.[ch]"))
}
INCLUDES = [
    (path, Path(header))
    for path, text in SOURCES.items()
    for header in re.findall(r'^#\s*include "((?:engine|ui|app|tests)/.+)"', text, re.M)
    if (ROOT / header).exists()  # the others are generated
]
TYPE = re.compile(
    r"^\} (Hr\w+);|^typedef [^(\n]*\b(Hr\w+);|^typedef [^(]*\(\*(Hr\w+)\)"
    r"|^G_DECLARE_\w+ \((Hr\w+),",
    re.M,
)


def list_folders(top):
    """In the order that the build enters them."""
    names = re.findall(r"^subdir\('(.+)'\)", (ROOT / top / "meson.build").read_text(), re.M)
    return [Path(top, name) for name in names]


class Layout(unittest.TestCase):
    maxDiff = None

    def test_includes_point_one_way(self):
        order = [*list_folders("engine"), *list_folders("ui"), Path("app"), Path("tests")]
        ranks = {
            path: i
            for i, folder in enumerate(order)
            for path in SOURCES
            if path.parts[: len(folder.parts)] == folder.parts
        }
        self.assertEqual(SOURCES.keys() - ranks.keys(), set(), "in no folder that the build lists")
        self.assertTrue(INCLUDES)
        self.assertEqual([f"{a} includes {b}" for a, b in INCLUDES if ranks[b] > ranks[a]], [])

    def test_only_tests_reach_into_another_folders_private_headers(self):
        private = [(path, header) for path, header in INCLUDES if header.stem.endswith("-private")]
        leaks = [
            f"{path} includes {header}"
            for path, header in private
            if header.parent not in path.parents and path.parts[0] != "tests"
        ]
        self.assertTrue(private)
        self.assertEqual(leaks, [])

    def test_a_name_stands_for_one_type(self):
        homes = defaultdict(list)
        for path, text in SOURCES.items():
            for match in TYPE.finditer(text):
                homes[match[match.lastindex]].append(str(path))
        self.assertIn("HrGraph", homes)
        self.assertEqual({name: paths for name, paths in homes.items() if len(paths) > 1}, {})


if __name__ == "__main__":
    unittest.main()
