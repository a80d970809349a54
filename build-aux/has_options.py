"""Exits with 0 if a meson build folder has the given -DNAME=VALUE options already."""

import json
import sys
from pathlib import Path


def main(folder: str, *wanted: str) -> int:
    options = json.loads(Path(folder, "meson-info", "intro-buildoptions.json").read_text())
    present = set()
    for option in options:
        value = option["value"]
        text = " ".join(value) if isinstance(value, list) else value
        present.add(f"-D{option['name']}={text}".lower())
    return int(not present.issuperset(option.lower() for option in wanted))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
