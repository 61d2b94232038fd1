"""`meshcorr outline`."""

import click

from meshcorr.cli.outline.align import align_command
from meshcorr.cli.outline.build import build_command
from meshcorr.cli.outline.fit import fit_command


@click.group("outline", commands=[align_command, build_command, fit_command])
def command() -> None:
    """Match curves traced on photographs, and fit them to new ones."""
