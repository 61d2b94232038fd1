"""One module for each file format, and the parts that they share.

`read(path, textures)` returns the keyword arguments of a Mesh; its errors leave naming the file to the
caller. `write(mesh, file, paths)` fills an open file that will become `paths[0]`; the other paths are
those of its image and material library, if it has them. `references(path)` lists the files that one names.

General-purpose readers split vertices at UV seams, drop unused ones or ignore skins, any of which
would make a map's indices meaningless to the user; hence these.
"""
