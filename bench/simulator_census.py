"""Counts the code objects under a folder whose every instruction the simulator can execute."""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test" / "Simulator"))

from simdevice import TARGETS, Device, RefusalError


def obstacles(path: Path, target: str) -> set[str]:
    with Device(target) as device:
        try:
            return {line.split(": ", 1)[1] for line in device.unsupported(path.read_bytes())}
        except RefusalError as refusal:
            return {str(refusal)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="searched for *.co and *.hsaco")
    parser.add_argument("--target", choices=TARGETS, default=TARGETS[0])
    options = parser.parse_args()
    folder = options.folder
    found = [
        obstacles(path, options.target) for path in folder.rglob("*") if path.suffix in (".co", ".hsaco")
    ]
    if not found:
        parser.error(f"{folder} holds no code object")
    whole = found.count(set())
    print(f"{whole} of {len(found)} objects decode whole ({whole / len(found):.1%})")
    for reason, count in Counter(reason for reasons in found for reason in reasons).most_common():
        print(f"{count:6}  {reason}")


if __name__ == "__main__":
    main()
