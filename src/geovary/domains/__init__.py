"""Where and when: areas, meshes and the time axis. Ids and geometry begin here."""
