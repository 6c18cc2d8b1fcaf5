"""The colour of a glTF 2 primitive: factor x texture x vertex colour, in linear light."""

import numpy as np
from jaxtyping import Float, Int

from rlf_jax.render.meshes import parts
from rlf_jax.render.meshes.gltf_file import Document, Json
from rlf_jax.render.textures import Texture, Transmission

_OLD_MATERIAL, _TRANSMISSION = "KHR_materials_pbrSpecularGlossiness", "KHR_materials_transmission"
EXTENSIONS = (_OLD_MATERIAL, _TRANSMISSION, "EXT_texture_webp", "KHR_texture_transform")
_WRAPS = {33071: "clamp", 33648: "mirror"}

Faces = Int[np.ndarray, "faces 3"]


class Materials:
    """One file's materials. Each texture is decoded once."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._textures: dict[tuple[int, bool], Texture | None] = {}

    def part(
        self, primitive: Json, triangles: Float[np.ndarray, "faces 3 3"], faces: Faces
    ) -> parts.Part:
        """`faces` holds the triangles' indices into the primitive's attributes."""
        document, attributes = self._document, primitive["attributes"]
        if "material" not in primitive and "COLOR_0" not in attributes:
            return parts.Part(triangles)
        index = primitive.get("material")
        material = {} if index is None else document.json["materials"][index]
        extensions = material.get("extensions", {})
        surface = material.get("pbrMetallicRoughness", {})
        factor, reference = surface.get("baseColorFactor"), surface.get("baseColorTexture")
        if (old := extensions.get(_OLD_MATERIAL)) is not None:
            factor, reference = old.get("diffuseFactor"), old.get("diffuseTexture")
        colours = np.array([*(factor or [1, 1, 1]), 1][:4], float)
        self._name_what_is_left_out(material | surface, is_black=not colours[:3].any())
        if "COLOR_0" in attributes:
            given = document.accessor(attributes["COLOR_0"])
            given = given if given.dtype.kind == "f" else given / np.iinfo(given.dtype).max
            colours = colours * np.column_stack([given, np.ones(len(given))])[faces, :4]
        mode = material.get("alphaMode", "OPAQUE")
        if mode == "OPAQUE":
            colours[..., 3] = 1
        texture, uv = self._mapped(reference, attributes, faces, opaque=mode == "OPAQUE")
        if reference and not texture:
            colours = colours * parts.PLAIN

        glass, transmission = extensions.get(_TRANSMISSION, {}), None
        if clear := glass.get("transmissionFactor"):
            where = self._mapped(glass.get("transmissionTexture"), attributes, faces, opaque=True)
            transmission = Transmission(float(np.clip(clear, 0, 1)), *where)
        cutoff = material.get("alphaCutoff", 0.5) if mode == "MASK" else None
        return parts.Part(triangles, colours, texture, uv, cutoff, transmission)

    def _mapped(
        self, reference: Json | None, attributes: Json, faces: Faces, opaque: bool
    ) -> tuple[Texture | None, Float[np.ndarray, "faces 3 2"] | None]:
        """A texture and the corners' places in it, or neither."""
        if reference is None:
            return None, None
        if (key := (reference["index"], opaque)) not in self._textures:
            self._textures[key] = self._texture(*key)
        if self._textures[key] is None or (uv := self._coordinates(attributes, reference)) is None:
            return None, None
        return self._textures[key], uv[faces]

    def _texture(self, index: int, opaque: bool) -> Texture | None:
        json = self._document.json
        texture = json["textures"][index]
        # WebP and other formats name their image in an extension.
        places = [texture, *texture.get("extensions", {}).values()]
        image = self._document.image(next(place["source"] for place in places if "source" in place))
        if image is None:
            return None
        sampler = json["samplers"][texture["sampler"]] if "sampler" in texture else {}
        across, down = (_WRAPS.get(sampler.get(axis, 0), "repeat") for axis in ("wrapS", "wrapT"))
        return Texture(image.convert("RGB") if opaque else image, (across, down))

    def _coordinates(self, attributes: Json, reference: Json) -> np.ndarray | None:
        transform = reference.get("extensions", {}).get("KHR_texture_transform", {})
        name = f"TEXCOORD_{transform.get('texCoord', reference.get('texCoord', 0))}"
        if name not in attributes:
            self._document.source.note("textures without texture coordinates", name)
            return None
        cos, sin = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
        scaled = self._document.accessor(attributes[name]).astype(float) * transform.get("scale", 1)
        return scaled @ np.array([[cos, -sin], [sin, cos]]) + transform.get("offset", 0)

    def _name_what_is_left_out(self, fields: Json, is_black: bool) -> None:
        source = self._document.source
        for key, value in fields.items():
            is_map = key.endswith("Texture") and key != "baseColorTexture"
            if is_map or (key in ("emissiveFactor", "metallicFactor") and np.any(value)):
                # Some scans keep their only colours in the emissive map.
                is_the_colour = is_black and key == "emissiveTexture"
                (source.unsupported if is_the_colour else source.not_applied)(key)
