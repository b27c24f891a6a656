"""Tables, maps and graphs, from the files that people have."""
