"""Hold a resolution to the plan's date, where uv's cut-off alone would stray from it."""

from collections.abc import Mapping
from dataclasses import replace

from stackmend.backends.uv import ResolveRequest
from stackmend.knowledge.releases import Releases
from stackmend.model.plan import Plan
from stackmend.model.version import as_version


class Dating:
    """Learns from each answer of uv what to ask next."""

    def __init__(self, plan: Plan, index: Releases) -> None:
        self._plan, self._index = plan, index
        self._late: dict[str, str] = {}
        self._series_left = index.series_after_date(plan)

    def applied_to(self, request: ResolveRequest) -> ResolveRequest:
        oldest = {name: str(versions[0]) for name, versions in self._series_left.items()}
        return replace(
            request,
            constraints=[*request.constraints, *(f"{name}<={version}" for name, version in self._late.items())],
            preferences=sorted((oldest | dict(request.preferences)).items()),
            exempt=[*request.exempt, *self._late],
        )

    def admit_late_wheels(self, from_source: Mapping[str, str], request: ResolveRequest) -> bool:
        """Lift the cut-off for releases whose wheel only it hides, and say if any does. A new Python's come late."""
        if not self._plan.as_of or request.exclude_newer != self._plan.as_of:
            return False
        dated = {name: version for name, version in from_source.items() if version and name not in request.exempt}
        self._index.prefetch(dated)
        late = {
            name: version
            for name, version in dated.items()
            if (release := self._index.release(name, version)) and self._index.has_wheel(release, self._plan.python)
        }
        self._late |= late
        return bool(late)

    def prefer_next_series(self, chosen: Mapping[str, str], request: ResolveRequest) -> bool:
        """Move each preference that uv passed over one series on, and say if any moved. uv leaps to the newest."""
        moved = False
        for name, versions in self._series_left.items():
            is_ours, version = (name, str(versions[0])) in request.preferences, as_version(chosen.get(name))
            if is_ours and version and versions[1:] and version > versions[1]:
                del versions[0]
                moved = True
        return moved
