"""COLLADA and 3MF: scenes of placed parts."""

import io
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from meshcorr import InputError
from meshcorr.io import referenced_files
from meshcorr.io.formats.materials import png_bytes

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])
IMAGE = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
VERTEX = '<input semantic="VERTEX" source="#v" offset="0"/>'
QUAD = f'<polylist count="1" material="skin">{VERTEX}<vcount>4</vcount><p>0 1 2 3</p></polylist>'
SHOWN = '<instance_geometry url="#g"/>'


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def spelled(values):
    return " ".join(map(str, np.ravel(values).tolist()))


def shift(*offset):
    return np.eye(4) + np.outer([*offset, 0], [0, 0, 0, 1])


def source(name, rows):
    kind = "Name" if isinstance(rows[0], str) else "float"
    accessor = f'<accessor source="#{name}s" count="{len(rows)}" stride="{np.size(rows[0])}"/>'
    array = f'<{kind}_array id="{name}s">{spelled(rows)}</{kind}_array>'
    return f'<source id="{name}">{array}<technique_common>{accessor}</technique_common></source>'


def geometry(faces=QUAD, points=SQUARE, name="g", per_vertex=""):
    """All have the same inner ids, as some exporters give them."""
    vertices = f'<vertices id="v"><input semantic="POSITION" source="#p"/>{per_vertex}</vertices>'
    return f'<geometry id="{name}"><mesh>{source("p", points)}{vertices}{faces}</mesh></geometry>'


def dae(nodes=f"<node>{SHOWN}</node>", geometries=None, more=""):
    return (
        '<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema"><asset><unit meter="0.01"/></asset>'
        f"<library_geometries>{geometries or geometry()}</library_geometries>{more}<library_visual_scenes>"
        f'<visual_scene id="unseen"/><visual_scene id="s">{nodes}</visual_scene></library_visual_scenes>'
        '<scene><instance_visual_scene url="#s"/></scene></COLLADA>'
    )


def material(name, diffuse, parameters=""):
    """The libraries that define it, and a node that shows the geometry in it."""
    effect = f"{parameters}<technique><phong><diffuse>{diffuse}</diffuse></phong></technique>"
    binding = (
        f'<instance_material symbol="skin" target="#{name}">'
        '<bind_vertex_input semantic="map" input_set="1"/></instance_material>'
    )
    return (
        f'<library_effects><effect id="{name}"><profile_COMMON>{effect}</profile_COMMON></effect>'
        f'</library_effects><library_materials><material id="{name}"><instance_effect url="#{name}"/>'
        "</material></library_materials>",
        f'<node><instance_geometry url="#g"><bind_material>{binding}</bind_material>'
        "</instance_geometry></node>",
    )


def test_collada_keeps_its_vertices_to_the_last_digit_and_its_polygons(read):
    points = np.vstack([SQUARE, [9, 9, 9]]) / 7 + 4e6
    mesh = read("a.dae", dae(geometries=geometry(points=points)).encode("utf-16"))
    assert np.array_equal(mesh.vertices, points)
    assert ([one.tolist() for one in mesh.polygons], mesh.units, mesh.colours) == ([[0, 1, 2, 3]], "cm", None)


@pytest.mark.parametrize(
    ("tag", "lists"),
    [
        ("triangles", "0 1 2\n0 2 3"),
        ("polygons", "0 1 2</p><p>0 2 3"),
        ("trifans", "0 1 2 3"),
        ("tristrips", "1 2 0 3"),
    ],
)
def test_each_kind_of_collada_primitive(read, tag, lists):
    mesh = read("a.dae", dae(geometries=geometry(f"<{tag}>{VERTEX}<p>{lists}</p></{tag}>")))
    assert sorted(np.roll(face, -face.argmin()).tolist() for face in mesh.faces) == [[0, 1, 2], [0, 2, 3]]


@pytest.mark.parametrize(
    ("steps", "corner"),
    [
        ("<translate>1 2 3</translate><rotate>0 0 2 90</rotate><scale>2 3 1</scale>", [-2, 4, 3]),
        (f"<matrix>{spelled(shift(5, 0, 1))}</matrix>", [6, 1, 1]),
        ("<lookat>5 0 0 0 0 0 0 1 0</lookat>", [5, 1, -1]),
        ("<skew>45 0 1 0 1 0 0</skew>", [2, 1, 0]),
    ],
)
def test_collada_nodes_place_each_instance(read, steps, corner):
    library = f'<library_nodes><node id="n">{SHOWN}</node></library_nodes>'
    nodes = f'<node><instance_node url="#n"/><node>{steps}<instance_node url="#n"/></node></node>'
    assert np.allclose(read("a.dae", dae(nodes, more=library)).vertices[[2, 6]], [[1, 1, 0], corner])


def test_a_reflected_instance_is_not_inside_out(read):
    mesh = read("a.dae", dae(f"<node><scale>-1 1 1</scale>{SHOWN}</node>"))
    assert mesh.faces.tolist() == [[0, 3, 2], [0, 2, 1]]


def test_a_collada_skin_follows_its_morph_and_its_own_joints(read):
    morph = (
        f'<controller id="m"><morph source="#g">{source("t", ["up"])}{source("tw", [0.25])}<targets>'
        '<input semantic="MORPH_TARGET" source="#t"/><input semantic="MORPH_WEIGHT" source="#tw"/>'
        "</targets></morph></controller>"
    )
    skin = (
        f'<controller id="c"><skin source="#m">'
        f"<bind_shape_matrix>{spelled(shift(0, 0, 10))}</bind_shape_matrix>"
        f"{source('j', ['hip', 'knee'])}{source('b', [shift(-1, 0, 0), shift(-3, 0, 0)])}"
        f'{source("w", [1, 0.5])}<joints><input semantic="JOINT" source="#j"/>'
        '<input semantic="INV_BIND_MATRIX" source="#b"/></joints>'
        '<vertex_weights><input semantic="JOINT" source="#j" offset="0"/>'
        '<input semantic="WEIGHT" source="#w" offset="1"/><vcount>1 1 2 0</vcount><v>0 0 1 0 0 1 1 1</v>'
        "</vertex_weights></skin></controller>"
    )
    nodes = (
        '<node id="own" sid="hip"><translate>1 0 0</translate><node sid="knee"><translate>2 4 0</translate>'
        '</node></node><node sid="knee"/><node><scale>7 7 7</scale><instance_controller url="#c">'
        f"<skeleton>#own</skeleton></instance_controller></node><node>{SHOWN}</node>"
    )
    geometries = geometry() + geometry(points=np.add(SQUARE, [0, 0, 4]), name="up")
    mesh = read("a.dae", dae(nodes, geometries, f"<library_controllers>{morph}{skin}</library_controllers>"))
    assert np.allclose(mesh.vertices, [[0, 0, 11], [1, 4, 11], [1, 3, 11], [0, 1, 11], *SQUARE])


def test_collada_colours_come_from_the_geometry_and_else_from_the_materials(read):
    (red, in_red), (blue, in_blue) = (
        material("r", "<color>1 0 0 1</color>"),
        material("b", "<color>0 0 1 1</color>"),
    )
    assert (
        read("a.dae", dae(in_red + in_blue, more=red + blue)).colours.tolist()
        == [[1, 0, 0]] * 4 + [[0, 0, 1]] * 4
    )
    colours, colour = np.arange(16).reshape(4, 4) / 17, '<input semantic="COLOR" source="#c" offset="1"/>'
    on_corners = QUAD.replace(VERTEX, VERTEX + colour).replace("0 1 2 3", "0 3 1 2 2 1 3 0")
    for shape in (
        geometry(source("c", colours) + QUAD, per_vertex=colour),
        geometry(source("c", colours[::-1]) + on_corners),
    ):
        assert np.array_equal(read("a.dae", dae(in_red, shape, red)).colours, colours[:, :3])


def test_a_collada_texture_has_the_uvs_that_are_bound_to_it(read, tmp_path):
    parameters = (
        '<newparam sid="a"><surface><init_from>i</init_from></surface></newparam>'
        '<newparam sid="b"><sampler2D><source>a</source></sampler2D></newparam>'
    )
    more, node = material("m", '<texture texture="b" texcoord="map"/>', parameters)
    more += '<library_images><image id="i"><init_from>./my%20image.png</init_from></image></library_images>'
    sets = "".join(f'<input semantic="TEXCOORD" source="#u{k}" offset="0" set="{k}"/>' for k in (0, 1))
    faces = source("u0", np.zeros((4, 2))) + source("u1", SQUARE) + QUAD.replace(VERTEX, VERTEX + sets)
    text, image = dae(node, geometry(faces.replace(' material="skin"', "")), more), tmp_path / "my image.png"
    packed = read("a.zae", zipped({"in/a.dae": text, "in/My Image.png": png_bytes(IMAGE)}))
    image.write_bytes(png_bytes(IMAGE))
    for mesh in packed, read("a.dae", text):
        assert np.array_equal(mesh.uv, SQUARE[mesh.faces, :2]) and np.array_equal(mesh.texture, IMAGE)
    assert referenced_files(tmp_path / "a.dae") == [image]


DOUBLING = "".join(
    f'<node id="n{k}">' + f'<instance_node url="#n{k + 1}"/>' * 2 + "</node>" for k in range(40)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (dae()[:300], "truncated"),
        (dae('<node><instance_geometry url="other.dae#g"/></node>'), "other.dae#g.*not in this file"),
        (dae().replace("0 1 2 3<", "0 1 2 4<"), "vertex 4, outside 0..3"),
        (dae('<node id="n"><instance_node url="#n"/></node>'), "contain themselves"),
        (dae(f'{DOUBLING}<node id="n40">{SHOWN}</node>'), "over the limit"),
        (dae(f'{DOUBLING}<node id="n40"/>'), "over the limit"),
    ],
    ids=range(6),
)
def test_collada_that_cannot_be_read_whole_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read("a.dae", text)


def solid(number=1, first="", second="", default=""):
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in [*SQUARE, [5, 5, 5], [6, 5, 5]])
    triangles = f'<triangle v1="0" v2="1" v3="2" {first}/><triangle v1="3" v2="4" v3="5" {second}/>'
    mesh = f"<mesh><vertices>{vertices}</vertices><triangles>{triangles}</triangles></mesh>"
    return f'<object id="{number}" {default}>{mesh}</object>'


def model(resources, build='<item objectid="1"/>', unit="inch"):
    spaces = 'xmlns="urn:core" xmlns:p="urn:production" xmlns:m="urn:materials"'
    return f'<model unit="{unit}" {spaces}><resources>{resources}</resources><build>{build}</build></model>'


def test_every_item_of_a_3mf_build_is_placed_in_its_order(read):
    turned, raised = "0 1 0 -1 0 0 0 0 1 0.123456789012 0 0", "1 0 0 0 1 0 0 0 1 0 0 2"
    group = f'<object id="2"><components><component objectid="1" transform="{turned}"/></components></object>'
    build = f'<item objectid="2" transform="{raised}"/><item objectid="1" p:path="/3D/b%20c.model"/>'
    files = {
        "_rels/.rels": '<Relationships><Relationship Type="x/3dmodel" Target="/3D/A.model"/></Relationships>',
        "3D/a.model": model(solid() + group + solid(3), build + '<item objectid="1" partnumber="A"/>' * 2),
        "3D/b c.model": model(solid(), unit="foot"),
    }
    mesh = read("a.3mf", zipped(files))
    assert np.allclose(
        mesh.vertices[1::6], [[0.123456789012, 1, 2], [12, 0, 0], [1, 0, 0], [1, 0, 0]], rtol=1e-14
    )
    assert (mesh.faces.ravel().tolist(), mesh.units, mesh.colours) == (list(range(24)), "in", None)


PROPERTIES = (
    '<basematerials id="5"><base displaycolor="#FF0000"/><base displaycolor="#0000FF80"/></basematerials>'
    '<m:colorgroup id="6"><m:color color="#000000"/><m:color color="#336699"/></m:colorgroup>'
    '<m:compositematerials id="7" matid="5" matindices="0 1"><m:composite values="0.1 0.4"/>'
    '</m:compositematerials><m:multiproperties id="8" pids="5 6">'
    '<m:multi pindices="0 1"/></m:multiproperties>'
    '<m:texture2d id="9" path="/a.png"/><m:texture2dgroup id="10" texid="9">'
    '<m:tex2coord u="0.25" v="0"/><m:tex2coord u="1" v="0.5"/></m:texture2dgroup>'
)


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ("", [[0, 0, 255]] * 3),
        ('p1="0"', [[255, 0, 0]] * 3),
        ('pid="6" p1="1" p2="0" p3="1"', [[51, 102, 153], [0, 0, 0], [51, 102, 153]]),
        ('pid="7" p1="0"', [[51, 0, 204]] * 3),
        ('pid="8" p1="0"', [[51, 102, 153]] * 3),
    ],
)
def test_3mf_colours_of_objects_triangles_and_corners(read, own, expected):
    text = model(PROPERTIES + solid(first=own, default='pid="5" pindex="1"'))
    assert np.allclose(
        read("a.3mf", zipped({"3D/3dmodel.model": text})).colours * 255, expected + [[0, 0, 255]] * 3
    )


def test_a_3mf_texture(read):
    text = model(PROPERTIES + solid(first='p1="0" p2="1" p3="0"', default='pid="10" pindex="1"'))
    mesh = read("a.3mf", zipped({"3D/3dmodel.model": text, "a.png": png_bytes(IMAGE)}))
    assert mesh.uv.tolist() == [[[0.25, 0], [1, 0.5], [0.25, 0]], [[1, 0.5]] * 3]
    assert np.array_equal(mesh.texture, IMAGE) and mesh.colours is None


def test_a_damaged_3mf_model_is_read_or_refused(read):
    with pytest.raises(InputError, match=r"lacks its part /b\.model"):
        read("a.3mf", zipped({"3D/3dmodel.model": model("", '<item objectid="1" p:path="/b.model"/>')}))
    pieces = model(PROPERTIES + solid(first='pid="7" p1="0"', second='pid="8" p1="0"')).split('"')
    for k in range(1, len(pieces), 2):
        for value in "", "-3", "8", "1e99":
            with suppress(InputError):
                text = '"'.join([*pieces[:k], value, *pieces[k + 1 :]])
                assert len(read("a.3mf", zipped({"3D/3dmodel.model": text})).faces) == 2
