"""What simulation and refinement programs read and write."""
