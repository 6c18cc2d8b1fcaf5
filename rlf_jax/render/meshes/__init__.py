"""One module a mesh format, whose `read(source)` gives the file's coloured parts.

trimesh fills concave faces in, and drops much of what these formats say about colour.
"""
