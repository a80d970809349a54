"""Prints the totals of a meson test run, counting each case and not only each program."""

import sys
from collections import Counter
from xml.etree import ElementTree


def classify(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def main(junit_path: str, status: str) -> None:
    counts = Counter(classify(case) for case in ElementTree.parse(junit_path).iter("testcase"))
    # A program that crashes or leaks after its last case leaves no failed case behind.
    failed = max(counts["failed"], int(status != "0"))
    print(f"{counts['passed']} passed, {failed} failed, {counts['skipped']} skipped")


if __name__ == "__main__":
    main(*sys.argv[1:])
