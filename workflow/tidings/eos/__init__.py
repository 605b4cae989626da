"""From an equation of state to the mass, radius and tidal deformability of its stars."""
