"""One probe a file. Each defines `PROBE`, and is found without being listed anywhere."""

import importlib
import pkgutil
from functools import cache
from typing import get_args

from stackmend.verify.probe import Probe, Stage


@cache
def all_probes() -> tuple[Probe, ...]:
    """In the order in which they run."""
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    probes: list[Probe] = [module.PROBE for module in modules]
    return tuple(sorted(probes, key=lambda probe: (get_args(Stage).index(probe.stage), probe.name)))
