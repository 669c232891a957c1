"""Trial tables, bags and the simulator."""
