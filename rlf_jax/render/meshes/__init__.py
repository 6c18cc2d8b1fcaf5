"""One module a mesh format. Each has `read(source)`, which gives the file's coloured parts.

trimesh fills concave faces in, and drops much of what these formats say about colour.
"""
