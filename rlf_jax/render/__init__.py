"""A small ray caster, so that meshes and procedural objects need no pictures of their own."""
