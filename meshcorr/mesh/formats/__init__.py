"""One module for each file format.

`read(path, textures)` returns the keyword arguments of a Mesh; its errors leave naming the file to the
caller. `write(mesh, file, path)` fills an open file that will become `path`.

General-purpose readers split vertices at UV seams, drop unused ones or ignore skins, any of which
would make a map's indices meaningless to the user; hence these.
"""
