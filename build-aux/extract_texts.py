"""Writes the texts of the gallery and of lessons as a gettext template, for xgettext to merge.

extract_texts.py SOURCE_ROOT FILE.json...
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

# Those that engine/lesson translates.
KEYS = {"title", "summary", "text", "choices", "hints", "explanation", "reply"}
NOTE = (
    "Words between ** are bold, and name a control if capitalised. Keep names of tensors and ops."
)


def find_texts(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from find_texts(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from find_texts(item, key)
    elif isinstance(value, str) and value and key in KEYS:
        yield key, value


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def write_template(root: Path, paths: list[Path]) -> str:
    entries = {"": 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n'}
    for path in paths:
        source = path.read_text(encoding="utf-8")
        for key, text in find_texts(json.loads(source)):
            line = source.count("\n", 0, max(source.find(quote(text)), 0)) + 1
            entries.setdefault(
                text,
                f"#. Translators: {key}.{' ' + NOTE if '**' in text or '“' in text else ''}\n"
                f"#: {path.resolve().relative_to(root.resolve())}:{line}\n"
                f'#, no-c-format\nmsgid {quote(text)}\nmsgstr ""\n',
            )
    return "\n".join(entries.values())


if __name__ == "__main__":
    template = write_template(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
    sys.stdout.buffer.write(template.encode())
