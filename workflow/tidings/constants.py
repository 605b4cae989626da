"""Physical constants, with LAL's values."""

LIGHT_SPEED = 299792458.0  # m/s
SOLAR_TIME = 4.925490947641267e-06  # G M☉ / c³, in s
MEGAPARSEC_TIME = 3.085677581491367e22 / LIGHT_SPEED  # s
