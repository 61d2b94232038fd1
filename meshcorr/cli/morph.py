"""`meshcorr morph`."""

import click

from meshcorr.cli._pair import Pair, takes_pair


@click.command("morph", options_metavar="-o OUT [OPTIONS]")
@takes_pair
@click.option("--steps", type=int, help="How many morph targets (8) or frames of a GIF (20) follow FROM.")
@click.option("--at", type=float, metavar="T", help="Write one mesh: the shape at T, from 0 to 1.")
@click.option("--travel", is_flag=True, help="Go to TO's place and size too. By default FROM's are kept.")
def command(pair: Pair, steps: int | None, at: float | None, travel: bool) -> None:
    """Turn one shape into another, as glTF morph targets or a GIF.

    Limbs swing round and keep their length on the way. The last shape is FROM wrapped onto TO.

    \b
      meshcorr morph dog.obj giraffe.ply -o morph.glb
      meshcorr morph dog.obj giraffe.ply -o morph.gif
      meshcorr morph dog.obj giraffe.ply --at 0.5 -o half.obj
    """
    from meshcorr.transfer.writers import morph_writer

    a, b = pair.load()
    morph_writer(a, b, pair.output, steps, at, travel)(pair.match(a, b))
