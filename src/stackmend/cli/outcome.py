"""Ending a command that makes an environment."""

import sys

import click

from stackmend.model.report import Report
from stackmend.report.build import as_json, as_text
from stackmend.report.terminal import show


def finish(report: Report, *, json: bool, verbose: bool = False) -> int:
    called = ["stackmend", *sys.argv[1:]]
    if json:
        click.echo(as_json(report, called))
    else:
        show(as_text(report, called, verbose=verbose))
    return 0 if report.works else 1
