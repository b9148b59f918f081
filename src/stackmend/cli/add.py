"""`stackmend add`."""

from pathlib import Path
from typing import Any

import click

from stackmend.commands.add import add
from stackmend.model.request import DEFAULT_ENV, DEFAULT_LOCK
from stackmend.report.terminal import showing_progress

_PATH = click.Path(path_type=Path)


def spec_editing_options(command: Any) -> Any:
    for option in (
        click.option("--json", is_flag=True, help="Print one JSON document."),
        click.option("--test", metavar="COMMAND", help="A shell command that must pass afterwards."),
        click.option("--lock", type=_PATH, default=DEFAULT_LOCK, show_default=True, metavar="FILE", help="The lock."),
        click.option(
            "--env", type=_PATH, default=DEFAULT_ENV, show_default=True, metavar="DIR", help="The environment."
        ),
    ):
        command = option(command)
    return command


@click.command("add")
@click.argument("requirements", nargs=-1, required=True)
@spec_editing_options
def command(requirements: tuple[str, ...], env: Path, lock: Path, test: str | None, json: bool) -> int:
    """Add REQUIREMENTS to the spec, the lock and the environment, with repair. If that fails, nothing changes.

    \b
    Example:
      stackmend add wandb 'timm<1'
    """
    with showing_progress() as listener:
        report = add(requirements, env, lock, test, listener)
    from stackmend.cli.common import finish  # noqa: PLC0415 (after `add`, which starts uv sooner without it)

    return finish(report, json=json)
