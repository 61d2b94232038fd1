"""`meshcorr wrap`."""

import click

from meshcorr.cli._pair import Pair, takes_pair


@click.command("wrap", options_metavar="-o OUT [OPTIONS]")
@takes_pair
def command(pair: Pair) -> None:
    """Lay one mesh's own vertices, polygons and UVs on another shape.

    TO may be a scan with holes, or a point cloud; what it lacks keeps FROM's shape. FROM's materials come
    along, and so does its rig from one glTF file to another.

    \b
      meshcorr wrap base_mesh.obj scan.ply -o wrapped.obj
    """
    from meshcorr.transfer.writers import wrap_writer

    a, b = pair.load()
    wrap_writer(a, b, pair.output)(pair.match(a, b))
