"""From binary neutron star gravitational waves to a ranking of equations of state."""

__version__ = "0.2.0"
FORMAT_VERSION = 2  # of the files that Tidings stores and reads again
