"""Hold each entry of knowledge/clashes.toml against the real packages. It downloads about 1 GB."""

import subprocess
import sys
import tempfile
from pathlib import Path

from timing import run
from uv import find_uv_bin

from stackmend.knowledge import table
from stackmend.system.pythons import find_pythons, matching


def works(python: str, requirements: list[str], code: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        env = Path(folder, "env")
        run(find_uv_bin(), "venv", "--python", matching(find_pythons(), python).path, env)
        run(find_uv_bin(), "pip", "install", "--python", env, *requirements)
        return not subprocess.run([env / "bin/python", "-c", code], cwd=folder, capture_output=True).returncode


if __name__ == "__main__":
    right = []
    for row in table("clashes")["clash"]:
        python, requirements, code = row["example"]
        without, capped = (works(python, [*requirements.split(), *more], code) for more in ([], [row["needs"]]))
        right.append(capped and not without)
        print(f"{'ok' if right[-1] else 'WRONG':6} {row['release']} needs {row['needs']}")
    print(f"{sum(right)} of {len(right)} fail without the cap and work with it")
    sys.exit(not all(right))
