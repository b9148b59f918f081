"""The GPUs that a probe may use, and whether a build has code for them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from stackmend.verify.trial import Trial


@dataclass(frozen=True, slots=True)
class Device:
    name: str
    capability: tuple[int, int]

    def __str__(self) -> str:
        return "{} (compute capability {}.{})".format(self.name, *self.capability)

    def is_covered_by(self, architectures: Iterable[str]) -> bool:
        """`sm_80` is binary code, which runs on later minor versions; `compute_80` is PTX, which runs on all later."""
        for target in architectures:
            if found := re.fullmatch(r"(sm|compute)_(\d+)(\d)([af]?)", target):
                form, built, suffix = found[1], (int(found[2]), int(found[3])), found[4]
                if suffix == "a":  # uses instructions that no other GPU has
                    fits = built == self.capability
                elif form == "sm" or suffix == "f":
                    fits = built[0] == self.capability[0] and built <= self.capability
                else:
                    fits = built <= self.capability
                if fits:
                    return True
        return False


def visible_devices(trial: Trial) -> list[Device]:
    """Skips the probe if there are none."""
    return [Device(found["name"], tuple(found["capability"])) for found in trial.ask("cuda_devices")["devices"]]
