"""Work out from a plan how one package is to be built."""

from collections.abc import Mapping, Sequence

from packaging.utils import canonicalize_name

from stackmend.attempt.conda import CondaSolver
from stackmend.attempt.packages import label_of
from stackmend.attempt.staged_env import StagedEnv
from stackmend.backends.builder import WheelBuildRequest
from stackmend.knowledge.conda_names import MPIS
from stackmend.knowledge.torch import arch_list
from stackmend.model.edit import (
    BuildHeaders,
    BuildRequirement,
    BuildSupply,
    BuildVariable,
    FixMetadata,
    IsolateBuild,
    Supply,
    project_in,
)
from stackmend.model.lock import Package, Recipe
from stackmend.model.plan import Plan
from stackmend.store.activation import is_placeholder

# A build uses the environment's copy of these, where conda or the site gave one. Its tools are its own.
BUILT_AGAINST = ("torch", "numpy", "tensorflow", "jax", "jaxlib", "mpi4py", "pyarrow")


def request_for(
    package: Package,
    plan: Plan,
    runtime: Mapping[str, str],
    solver: CondaSolver,
    staged: StagedEnv,
    imported: Sequence[str] = (),
) -> WheelBuildRequest:
    """Describe the build. `runtime` has the versions that the package will run with, as far as they are known."""
    names = {package.name, label_of(package.source)} if package.source else {package.name}
    edits = [edit for name in sorted(names) for edit in plan.build_edits(name)]
    hints = [hint for hint in plan.spec.hints if hint.package == package.name]
    variables = [setting for setting in plan.variables if not is_placeholder(setting)]
    variables += [f"{name}={text}" for hint in hints for name, text in hint.variables]
    if "torch" in runtime and plan.target.gpus:
        variables = [*([f"TORCH_CUDA_ARCH_LIST={found}"] if (found := arch_list(plan.target)) else []), *variables]
    lines = [item for item in plan.requirements if item.name == package.name]
    tools = [edit.requirement for edit in edits if isinstance(edit, BuildSupply)]
    if any(isinstance(edit, IsolateBuild) for edit in edits):  # it still needs the libraries that it will run with
        linked = {*MPIS, *(edit.package for edit in plan.edits(Supply))}
        tools += [f"{item.name} =={item.version}" for item in staged.conda if item.name in linked]
    recipe = Recipe(
        requires=(*imported, *(edit.requirement for edit in edits if isinstance(edit, BuildRequirement))),
        conda=solver.solve(tools),
        variables=(
            *variables,
            *(edit.record.value for edit in edits if isinstance(edit, BuildVariable | IsolateBuild)),
        ),
        headers=tuple(edit.folder for edit in edits if isinstance(edit, BuildHeaders)),
        config_settings=tuple(f"{key}={text}" for item in lines for key, text in item.config_settings),
        patches=tuple(
            path.read_text(encoding="utf-8", errors="surrogateescape") for hint in hints for path in hint.patches
        ),
    )
    # An extension must be built against the torch that will run it; and what a setup.py imports without
    # declaring it, its author took from the environment.
    undeclared = [project_in(text) for text in recipe.requires if project_in(text) == canonicalize_name(text)]
    shared = {"torch", *undeclared, *(staged.external.keys() & BUILT_AGAINST)}
    constraints = tuple(f"{name}=={runtime[name]}" for name in sorted(shared & runtime.keys()))
    return WheelBuildRequest(
        package=package,
        recipe=recipe,
        mend=any(isinstance(edit, FixMetadata) for edit in edits),
        constraints=(*constraints, *(line.text for line in plan.spec.build_constraints)),
    )
