"""The packages that a log or bug report lists."""

from stackmend.model.spec import Spec


def packages_in_log(text: str) -> Spec | None:
    return None
