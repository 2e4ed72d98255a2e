"""Prints, one a line, the flags of all the files in a compilation database that fit a pattern.

merge_flags.py compile_commands.json PATTERN
"""

import json
import re
import shlex
import sys
from pathlib import Path


def main(database: str, pattern: str) -> None:
    flags: dict[str, None] = {}
    for entry in json.loads(Path(database).read_text(encoding="utf-8")):
        if re.search(pattern, entry["file"]):
            for word in shlex.split(entry["command"].replace(" -isystem ", " -isystem")):
                if word.startswith(("-std=", "-I", "-isystem", "-D", "-W")) and word != "-DNDEBUG":
                    flags[word] = None
    print("\n".join(flags))


if __name__ == "__main__":
    main(*sys.argv[1:])
