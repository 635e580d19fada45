"""Create OpenClaw's state folder, migrating and repairing only a legacy layout.

Runs once, as root, while the image builds. It does not ship.
"""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

HOME = Path("/sandbox")
STATE = HOME / ".openclaw"
LEGACY = HOME / ".openclaw-data"
FOLDERS = ["agents", "credentials", "extensions", "logs", "plugin-runtime-deps", "skills", "workspace"]
CONFIG = "openclaw.json"

# Open to the sandbox user and group alone. The setgid bit gives new files the folder's group.
FOLDER_MODE = 0o2770
PROGRAM_MODE = 0o770
FILE_MODE = 0o660


def main() -> None:
    refuse_link(LEGACY)
    if LEGACY.exists():
        migrate()
        repaired = repair()
        print(f"legacy layout: migrated, and repaired {repaired} entries")
    else:
        print("current layout: no repair needed")

    create_folders()
    create_config()


def migrate() -> None:
    """Move the legacy tree's data into the state folder."""
    for entry in LEGACY.iterdir():
        refuse_link(entry)

    redirect_links()
    move(LEGACY, STATE)


def create_folders() -> None:
    """Make the state folder and those directly in it, leaving their contents alone."""
    for folder in (STATE, *(STATE / name for name in FOLDERS)):
        refuse_link(folder)
        folder.mkdir(exist_ok=True)
        hand_over(folder, FOLDER_MODE)


def create_config() -> None:
    """Install the default config, unless the base has one."""
    config = STATE / CONFIG
    refuse_link(config)

    if not config.exists():
        shutil.copyfile(Path(__file__).with_name(CONFIG), config)
    hand_over(config, FILE_MODE)


def refuse_link(path: Path) -> None:
    """Root would follow the link, and give the sandbox user whatever it points at."""
    if path.is_symlink():
        sys.exit(f"refusing to prepare {STATE}: {path} is a symlink; make it a real file or folder")


def walk(root: Path) -> Iterator[Path]:
    """Yield everything below root, dot files included, without following links."""
    for folder, folders, files in os.walk(root):
        yield from (Path(folder, name) for name in folders + files)


def redirect_links() -> None:
    """Point each link into the old tree at its data's new place, or drop it if it is in that place."""
    # Listed first, since the loop changes the tree.
    links = [path for path in walk(HOME) if path.is_symlink()]

    for link in links:
        text = link.readlink()
        target = Path(os.path.normpath(link.parent / text))
        if LEGACY.name not in text.parts or not target.is_relative_to(LEGACY):
            continue

        moved = STATE / target.relative_to(LEGACY)
        link.unlink()
        if moved != link:
            link.symlink_to(moved)


def move(source: Path, target: Path) -> None:
    """Merge source into target, stopping rather than choosing between two files."""
    refuse_link(target)
    if not target.exists():
        shutil.move(source, target)
    elif source.is_dir() and not source.is_symlink() and target.is_dir():
        for entry in sorted(source.iterdir()):
            move(entry, target / entry.name)
        source.rmdir()
    else:
        sys.exit(f"refusing to prepare {STATE}: both {source} and {target} exist; remove one")


def repair() -> int:
    """Give the whole tree to the sandbox user and group, and return the number of entries.

    This is costly: a change of owner stores the whole file again, in the new layer.
    """
    paths = list(walk(STATE))
    for path in paths:
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            shutil.chown(path, "sandbox", "sandbox", follow_symlinks=False)
        elif stat.S_ISDIR(mode):
            hand_over(path, FOLDER_MODE)
        elif mode & 0o111:
            hand_over(path, PROGRAM_MODE)
        else:
            hand_over(path, FILE_MODE)

    return len(paths)


def hand_over(path: Path, mode: int) -> None:
    """Give one path to the sandbox user and group, with the mode."""
    shutil.chown(path, "sandbox", "sandbox")
    path.chmod(mode)


if __name__ == "__main__":
    main()
