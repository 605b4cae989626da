"""The likelihood by relative binning, and the search for its peak."""
