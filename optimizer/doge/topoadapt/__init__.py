"""TopoAdapt: discrete edits of the topology, one operator a file. Each returns how many edits it made."""
