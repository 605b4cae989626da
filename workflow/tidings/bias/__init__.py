"""The bias that an ignored eccentricity causes."""
