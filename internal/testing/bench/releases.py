"""Makes a release of a Python environment, by adding, changing or removing up to five packages in each before it."""

import csv
import random
import shutil
import sys
from pathlib import Path


def files_of(info: Path) -> list[Path]:
    with (info / "RECORD").open(newline="") as record:
        listed = [info.parent / row[0] for row in csv.reader(record)]
    return [file for file in listed if file.is_file()]


def add(model: Path, name: str) -> None:
    """Installs a copy of a package under another name."""
    site = model.parent
    info = site / f"{name}-1.dist-info"
    info.mkdir()
    (site / name).mkdir()

    copies = [f"{name}/{number}" for number, _ in enumerate(files_of(model))]
    for file, copy in zip(files_of(model), copies, strict=True):
        shutil.copy(file, site / copy)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (info / "RECORD").write_text("".join(f"{copy},,\n" for copy in copies))


def change(info: Path, release: int) -> None:
    metadata = info / "METADATA"
    metadata.write_bytes(metadata.read_bytes().replace(b"\nVersion: ", b"\nVersion: %d." % release, 1))


def remove(info: Path) -> None:
    for file in files_of(info):
        file.unlink()
    shutil.rmtree(info)


def main(site: Path, last: int) -> None:
    draw = random.Random(1)

    for release in range(1, last + 1):
        packages = sorted(site.glob("*.dist-info"))
        for number, info in enumerate(draw.sample(packages, draw.randint(1, 5))):
            match draw.choice(["add", "change", "change", "remove"]):
                case "add":
                    add(info, f"added{release}x{number}")
                case "change":
                    change(info, release)
                case _:
                    remove(info)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
