"""`meshcorr benchmark`, with the tuned pyFM among its matchers: `python -m benchmarks.compare --help`."""

from typing import Any

import click

from meshcorr import InputError
from meshcorr.cli.benchmark import command

PEERS = {"pyfm": "benchmarks.pyfm_matcher:match"}


@click.command(
    params=command.params, context_settings={"show_default": True, "help_option_names": ["-h", "--help"]}
)
@click.pass_context
def main(context: click.Context, specs: tuple[str, ...], **settings: Any) -> None:
    """Run `meshcorr benchmark`, which here also takes `-m pyfm`."""
    try:
        context.invoke(command, specs=tuple(map(_spelled_out, specs)), **settings)
    except (InputError, OSError) as error:
        raise click.ClickException(str(error)) from None


def _spelled_out(spec: str) -> str:
    name, *options = spec.split(",")
    label = "label=" + " ".join([name, *options])  # one among the options comes later, and so counts
    return ",".join([PEERS[name], label, *options]) if name in PEERS else spec


if __name__ == "__main__":
    main()
