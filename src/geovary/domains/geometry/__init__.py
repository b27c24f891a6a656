"""Points and coordinate systems, as both areas and meshes use them."""
