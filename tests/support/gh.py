"""A stand-in for gh. Each release is a folder under $RELEASES, and --jq goes to the real jq."""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

RELEASES = Path(os.environ["RELEASES"])
# Lists the assets that are older than GitHub's digests.
WITHOUT_DIGEST = RELEASES / "without-digest.txt"


def asset(file):
    has_digest = not (WITHOUT_DIGEST.exists() and file.name in WITHOUT_DIGEST.read_text().split())
    digest = f"sha256:{hashlib.sha256(file.read_bytes()).hexdigest()}" if has_digest else None
    return {"name": file.name, "size": file.stat().st_size, "state": "uploaded", "digest": digest}


def api(path, query, paginate):
    tags = sorted(folder.name for folder in RELEASES.iterdir() if folder.is_dir())
    _, _, _, _, *below = path.partition("?")[0].split("/")
    if below:
        rows = [asset(file) for file in sorted((RELEASES / tags[int(below[0])]).iterdir())]
    else:
        rows = [{"id": number, "tag_name": tag} for number, tag in enumerate(tags)]
    page = rows if paginate else rows[:100]
    subprocess.run(["jq", "--raw-output", query], input=json.dumps(page), text=True, check=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("words", nargs="+")
    for flag in ("--jq", "--title", "--notes", "--latest", "--pattern", "--output", "--notes-file"):
        parser.add_argument(flag)
    for flag in ("--paginate", "--clobber", "--yes"):
        parser.add_argument(flag, action="store_true")
    given = parser.parse_intermixed_args()

    match given.words:
        case ["api", path]:
            api(path, given.jq, given.paginate)
        case ["release", "create", tag]:
            (RELEASES / tag).mkdir()
        case ["release", "upload", tag, file]:
            target = RELEASES / tag / Path(file).name
            if target.exists() and not given.clobber:
                sys.exit("asset under the same name already exists")
            if not target.exists() and len(list(target.parent.iterdir())) >= 1000:
                sys.exit("HTTP 422: file_count limited to 1000 assets per release")
            shutil.copy(file, target)
        case ["release", "download", tag]:
            shutil.copy(RELEASES / tag / given.pattern, given.output)
        case ["release", "delete-asset", tag, name]:
            (RELEASES / tag / name).unlink()
        case ["release", "edit", tag]:
            shutil.copy(given.notes_file, RELEASES / f"{tag}.md")
        case _:
            sys.exit(f"unknown command {given.words}")


if __name__ == "__main__":
    main()
