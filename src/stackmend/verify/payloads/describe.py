"""Write what this Python sees to the file named by the first argument."""

import json
import os
import platform
import sys

if sys.version_info < (3, 6):
    sys.exit("it is Python %d.%d, and probes need 3.6 or later" % sys.version_info[:2])
version = "%d.%d.%d" % sys.version_info[:3]
markers = {
    "implementation_name": sys.implementation.name,
    "implementation_version": version,
    "platform_python_implementation": platform.python_implementation(),
    "python_full_version": version,
    "python_version": "%d.%d" % sys.version_info[:2],
}
with open(sys.argv[1], "w") as file:
    json.dump({"path": sys.path[1:], "variables": dict(os.environ), "markers": markers}, file)
