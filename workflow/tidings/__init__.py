"""From binary neutron star gravitational waves to a ranking of equations of state."""

__version__ = "0.1.1"
FORMAT_VERSION = 1  # of the files that Tidings stores and reads again
