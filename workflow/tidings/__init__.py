"""From binary neutron star gravitational waves to a ranking of equations of state."""

FORMAT_VERSION = 1  # of the files that Tidings stores and reads again
