"""Read every Python easyconfig that EasyBuild ships, and compare with EasyBuild's own parser.

    python -m venv eb && eb/bin/pip install easybuild-framework easybuild-easyconfigs
    python benchmarks/easyconfigs.py eb

EasyBuild only parses here; nothing is built. It fills in its templates with the few values given to it below.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from pathlib import Path

from stackmend.model.errors import InputError
from stackmend.specs import read_spec
from stackmend.specs.easybuild.config import Easyconfig
from stackmend.specs.source import load

PYTHON_BLOCK = re.compile(r"""(?m)^easyblock *= *['"](Cargo)?Python(Package|Bundle)['"]""")
PEER = """
import json, sys, time
from easybuild.framework.easyconfig.easyconfig import resolve_template
from easybuild.framework.easyconfig.parser import EasyConfigParser
from easybuild.tools.systemtools import pick_dep_version

found, started = {}, time.process_time()
for path in json.load(sys.stdin):
    config = EasyConfigParser(path).get_config_dict()
    needs = [(name, pick_dep_version(version)) for name, version, *_ in config.get("dependencies", [])]
    needs = [need for need in needs if need[1]]
    templates = {"name": config["name"], "namelower": config["name"].lower(), "version": config["version"]}
    templates |= dict(zip(("version_major", "version_minor"), config["version"].split(".")))
    for name, short in (("Python", "py"), ("CUDA", "cuda")):
        if version := dict(needs).get(name):
            templates |= {f"{short}ver": version, f"{short}majver": version.partition(".")[0]}
    own = [(config["name"], config["version"]), *(entry[:2] for entry in config.get("exts_list", []))]
    found[path] = resolve_template([own, needs], templates, expect_resolved=False)
print(json.dumps({"found": found, "seconds": time.process_time() - started}))
"""


def names_and_versions(path: Path) -> list[list[list[str]]]:
    config = Easyconfig(load(path))
    own = [[config.name, config.version], *([item.name, item.version] for item in config.extensions)]
    return [own, [[item.name, item.version] for item in config.dependencies]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("environment", type=Path, help="a virtual environment with EasyBuild in it")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth file")
    options = parser.parse_args()
    shipped = sorted(options.environment.glob("easybuild/easyconfigs/**/*.eb"))
    paths = [path for path in shipped if PYTHON_BLOCK.search(path.read_text())][:: options.every]

    read, whole = [], 0
    for path in paths:
        try:
            spec = read_spec(path)
        except InputError as error:
            print(f"not read: {error}")
            continue
        read.append(path)
        whole += not any(finding.rule == "no-equivalent" for finding in spec.findings)

    started = time.process_time()
    ours = {str(path): names_and_versions(path) for path in read}
    seconds = time.process_time() - started
    command = [options.environment / "bin/python", "-c", PEER]
    peer = json.loads(subprocess.run(command, input=json.dumps([*ours]), stdout=subprocess.PIPE, text=True).stdout)
    # Sorted, since a few files write their dependencies as a set.
    different = [path for path, found in ours.items() if [*map(sorted, found)] != [*map(sorted, peer["found"][path])]]
    for path in different:
        print(f"differs: {path}")

    print(f"read {len(read)} of {len(paths)} Python easyconfigs; {whole} have an equivalent for every module")
    print(f"names and versions agree with EasyBuild's parser in {len(read) - len(different)} of {len(read)}")
    print(f"parsing took {seconds:.1f} s of CPU, {seconds / peer['seconds']:.2f} times EasyBuild's")
    return 1 if different or len(read) < 0.99 * len(paths) else 0


if __name__ == "__main__":
    sys.exit(main())
