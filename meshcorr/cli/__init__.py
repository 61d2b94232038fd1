"""The `meshcorr` command. Each subcommand is the `command` of the module with its name."""

import click


@click.group()
def main() -> None:
    """Dense correspondence between non-rigid shapes."""
