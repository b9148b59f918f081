"""`stackmend build`."""

from datetime import date, datetime
from pathlib import Path
from typing import Any

import click

from stackmend.cli.common import channel_map_option, finish, target_options
from stackmend.commands.build import build
from stackmend.model.request import DEFAULT_ENV, DEFAULT_LOCK, BuildRequest
from stackmend.report.terminal import showing_progress

_PATH = click.Path(path_type=Path)


class _Day(click.ParamType[date | str]):
    name = "date"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> date | str:
        if value == "now":
            return "now"
        day: datetime = click.DateTime(["%Y-%m-%d", "%Y-%m", "%Y"]).convert(value, param, ctx)
        return day.date()


@click.command("build")
@click.argument("source", default=".")
@click.option("--env", type=_PATH, default=DEFAULT_ENV, show_default=True, metavar="DIR", help="Where to make it.")
@click.option("--lock", type=_PATH, default=DEFAULT_LOCK, show_default=True, metavar="FILE", help="Where to lock it.")
@click.option("--python", metavar="VERSION", help="The version or path to start from. Default: what suits the pins.")
@click.option("--test", metavar="COMMAND", help="A shell command that must pass in the environment.")
@click.option(
    "--entry",
    "entries",
    multiple=True,
    type=_PATH,
    metavar="PATH",
    help="A script or folder that must have all that it imports.",
)
@click.option(
    "--as-of",
    type=_Day(),
    metavar="DATE|now",
    help="Take what is unpinned as of then. Default: when old code last changed.",
)
@click.option(
    "--no-code", "code", flag_value=False, default=True, help="Build a folder's spec alone, without reading its code."
)
@click.option(
    "--no-sandbox", "sandbox", flag_value=False, default=True, help="Do not confine source builds and import checks."
)
@click.option("--all-probes", is_flag=True, help="Run every probe, not only the quick ones: collectives and training.")
@click.option("--ranks", type=click.IntRange(1), default=2, show_default=True, help="Processes in those probes.")
@click.option("--budget", type=click.FloatRange(0), metavar="SECONDS", help="Stop after this long.")
@click.option(
    "--minimise",
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="Look for fewer changes for this long. Default: as long as the search took, or 30.",
)
@click.option("--no-repair", "repair", flag_value=False, default=True, help="Try the spec as written, and no more.")
@click.option(
    "--no-package-rules", "package_rules", flag_value=False, default=True, help="Use only general strategies."
)
@click.option("--allow-unpin", is_flag=True, help="Let a repair move your pins.")
@click.option("--without", multiple=True, metavar="NAME", help="Leave out this line of the spec, or this address.")
@click.option("--provided", multiple=True, metavar="NAME", help="Use the site's copy of this package.")
@click.option(
    "--torch",
    type=click.Choice(["auto", "cpu", "cuda", "conda"]),
    default="auto",
    help="Which build of torch: what suits the target (the default), CPU, CUDA, or conda-forge's.",
)
@click.option("--extra", "extras", multiple=True, metavar="NAME", help="Include this extra.")
@click.option("--group", "groups", multiple=True, metavar="NAME", help="Include this dependency group.")
@click.option("--upgrade", is_flag=True, help="Start afresh, instead of keeping the locked versions.")
@click.option("--write", is_flag=True, help="Apply the repair to the spec.")
@target_options
@channel_map_option
@click.option("--verbose", "-v", is_flag=True, help="Show each change's evidence, and plain uv commands.")
@click.option("--json", is_flag=True, help="Print one JSON document.")
def command(
    source: str,
    target_file: Path | None,
    gpu: str | None,
    driver: str | None,
    verbose: bool,
    json: bool,
    **options: Any,
) -> int:
    """Make a working, verified, locked environment for SOURCE, repairing what is needed.

    SOURCE is a folder (by default this one), a script, a notebook or a Git address, whose code is read too; an
    environment, of which a repaired copy is made; or a spec, such as requirements.txt, environment.yml or a Dockerfile.

    \b
    Examples:
      stackmend build
      stackmend build requirements.txt --test 'python train.py --steps 1'
    """
    if target_file or gpu or driver:
        from stackmend.commands.target import choose_target  # noqa: PLC0415 (a no-op needs none of it)

        options["target"] = choose_target(target_file, gpu, driver, quick=True)
    with showing_progress() as listener:
        report = build(source, BuildRequest(**options), listener)
    return finish(report, json=json, verbose=verbose)
