"""The TOV and Love-number equations, compiled. Lengths are in km, and pressure and energy density in km⁻².

The independent variable is the enthalpy h. In place of y = r H′ / H we integrate Y = y − 4π r³ ε / (m + 4π r³ p),
whose equation has no sound speed in it. Y passes unchanged through phase transitions and a quark star's surface.
"""

import numpy as np

from tidings.arrays import Array
from tidings.eos.family import SOLAR_RADIUS_KM
from tidings.jit import formula, kernel, subroutine

SATURATION = 2.0e-4  # the energy density of nuclear matter, 150 MeV/fm³
_DENSEST = 60 * SATURATION  # past a maximum mass, no stable branch begins above this
MAX_STARS = 3000
ENTHALPY, PRESSURE, ENERGY, IS_STOP = range(4)


@formula
def _refine(pressure: Array, energy: Array, fine: Array) -> int:
    """Subdivide the table as power laws, add the enthalpy, and mark where a step must end. Returns the rows."""
    fine[ENTHALPY, 0], fine[PRESSURE, 0], fine[ENERGY, 0], fine[IS_STOP, 0] = 0.0, pressure[0], energy[0], 1.0
    n = last_stop = 0
    for i in range(1, len(pressure)):
        ln_p, ln_e = np.log(pressure[i] / pressure[i - 1]), np.log(energy[i] / energy[i - 1])
        parts = 1 + int(max(ln_p, 2 * ln_e * (ln_p > 0)) / (0.05 if pressure[i] > 1e-4 * energy[i] else 0.4))
        half_p, half_e = np.exp(ln_p / (2 * parts)), np.exp(ln_e / (2 * parts))
        for _ in range(min(parts, fine.shape[1] - 1 - n)):
            p, e = fine[PRESSURE, n], fine[ENERGY, n]
            p1, e1, p2, e2 = p * half_p, e * half_e, p * half_p**2, e * half_e**2
            h = fine[ENTHALPY, n] + ln_p / parts * (p / (e + p) + 4 * p1 / (e1 + p1) + p2 / (e2 + p2)) / 6
            too_far = (
                e2 - fine[ENERGY, last_stop] > 0.06 * (e2 + 0.15 * SATURATION) or h - fine[ENTHALPY, last_stop] > 0.03
            )
            is_jump = ln_p == 0 and e2 - e > 1e-3 * SATURATION
            if too_far or is_jump:
                fine[IS_STOP, n], last_stop = 1.0, n
            n += 1
            fine[ENTHALPY, n], fine[PRESSURE, n], fine[ENERGY, n], fine[IS_STOP, n] = h, p2, e2, is_jump
    return n + 1


@formula
def _matter(fine: Array, i: int, lowest: int, h: float) -> tuple[float, float, int]:
    """Pressure and energy density at h, looking down from the segment that starts at row i."""
    while i > lowest and fine[ENTHALPY, i] >= h:
        i -= 1
    rise = h - fine[ENTHALPY, i]
    share = rise / (fine[ENTHALPY, i + 1] - fine[ENTHALPY, i] + 1e-300)
    p, e = fine[PRESSURE, i], fine[ENERGY, i]
    more_p, more_e = fine[PRESSURE, i + 1] - p, fine[ENERGY, i + 1] - e
    # dp/dh = ε + p gives the pressure's curvature.
    return p + share * more_p - rise * (1 - share) * (more_e + more_p) / 2, e + share * more_e, i


@formula
def _slopes(s: float, r: float, m: float, y_smooth: float, p: float, e: float) -> tuple[float, float, float]:
    """Derivatives in s = √(h_centre − h), in which the centre is regular."""
    area = 4 * np.pi * r * r
    pull = m + area * r * p
    per_r, per_pull, per_gap = 1 / r, 1 / pull, 1 / (r - 2 * m)
    dr = 2 * s * r * (r - 2 * m) * per_pull
    w = area * r * per_pull
    y = y_smooth + w * e
    source = y * y + r * per_gap * (y * (1 - area * (e - p)) + area * (5 * e + 9 * p) - 6) - (2 * pull * per_gap) ** 2
    dw = w * (3 * per_r - area * ((e + 3 * p) * per_pull - (e + p) * per_gap))
    return dr, area * e * dr, -(source * per_r + e * dw) * dr


@formula
def _love_number(c: float, y: float) -> float:
    """k2 from the compactness and y outside the surface (Hinderer 2008, with its erratum)."""
    if c < 0.005:  # where the full form cancels to nothing
        return (1 - 2 * c) ** 2 * (2 - y) / (2 * (y + 3))
    lead = (1 - 2 * c) ** 2 * (2 - y + 2 * c * (y - 1))
    rest = 2 * c * (6 - 3 * y + 3 * c * (5 * y - 8)) + 4 * c**3 * (13 - 11 * y + c * (3 * y - 2) + 2 * c * c * (1 + y))
    return 1.6 * c**5 * lead / (rest + 3 * lead * np.log1p(-2 * c))


@subroutine
def _star(fine: Array, rows: int, centre: float, out: Array) -> None:
    """Write the mass (M☉), radius, Λ and central energy density of the star with this central enthalpy."""
    p, e, i = _matter(fine, rows - 2, 0, centre)
    out[3], stop = e, i
    while not fine[IS_STOP, stop]:
        stop -= 1
    s = np.sqrt(min(3e-4 * centre, centre - fine[ENTHALPY, stop]))
    r = s * np.sqrt(3 / (2 * np.pi * (e + 3 * p)))
    m, y = 4 / 3 * np.pi * e * r**3, 2 - 3 * e / (e + 3 * p)
    while stop >= 0:
        at_stop = np.sqrt(centre - fine[ENTHALPY, stop])
        while s < at_stop:
            end = min(at_stop, 1.3 * s, s + 0.06 * np.sqrt(centre))
            ds, middle = end - s, (s + end) / 2
            p0, e0, i = _matter(fine, i, stop, centre - s * s)
            p1, e1, i = _matter(fine, i, stop, centre - middle * middle)
            p2, e2, i = _matter(fine, i, stop, centre - end * end)
            a = _slopes(s, r, m, y, p0, e0)
            b = _slopes(middle, r + ds / 2 * a[0], m + ds / 2 * a[1], y + ds / 2 * a[2], p1, e1)
            c = _slopes(middle, r + ds / 2 * b[0], m + ds / 2 * b[1], y + ds / 2 * b[2], p1, e1)
            d = _slopes(end, r + ds * c[0], m + ds * c[1], y + ds * c[2], p2, e2)
            r += ds / 6 * (a[0] + 2 * (b[0] + c[0]) + d[0])
            m += ds / 6 * (a[1] + 2 * (b[1] + c[1]) + d[1])
            y += ds / 6 * (a[2] + 2 * (b[2] + c[2]) + d[2])
            s = end
        i = stop = stop - 1
        while stop > 0 and not fine[IS_STOP, stop]:
            stop -= 1
    out[0], out[1], out[2] = m / SOLAR_RADIUS_KM, r, 2 / 3 * _love_number(m / r, y) * (r / m) ** 5


@kernel
def _sequence(pressure: Array, energy: Array, twins: bool, fine: Array, stars: Array) -> int:
    """March up in central enthalpy, in steps short enough that mass, radius and ln Λ interpolate linearly."""
    rows = _refine(pressure, energy, fine)
    top, first = fine[ENTHALPY, rows - 1], 0
    while first < rows - 1 and fine[ENERGY, first] < 0.9 * SATURATION:
        first += 1
    centre, step, count, jump = min(max(fine[ENTHALPY, first], 0.012), 0.04, top / 2), 0.03, 1, 0
    _star(fine, rows, centre, stars[0])
    while centre < top and count < len(stars):
        while jump < rows - 1 and not (
            fine[ENTHALPY, jump] > centre
            and fine[IS_STOP, jump + 1]
            and fine[ENTHALPY, jump + 1] == fine[ENTHALPY, jump]
        ):
            jump += 1
        following = min(centre * np.exp(step), fine[ENTHALPY, jump])
        new, old = stars[count], stars[count - 1]
        _star(fine, rows, following, new)
        gain = new[0] - old[0]
        allowed = 0.6 if new[0] < 0.45 else 0.03 if abs(gain) < 0.004 and gain > -0.002 else 0.14
        change = max(abs(np.log(abs(new[2] / old[2]))) / allowed, abs(gain) / 0.04)
        if change < 1.6 or step < 1e-5 or change != change:
            count, centre = count + 1, following
            if gain < 0 and (new[3] > _DENSEST or (not twins and 0.5 < new[0] < old[0] and new[1] < 40)):
                break
        step = min(0.15, step * min(1.6, max(0.2, 1 / change))) if change > 0 else 0.05
        if centre == fine[ENTHALPY, jump]:
            step = 1e-3  # a new core grows as the square root of the step
    return count


def solve_stars(pressure: Array, energy: Array, twins: bool = True) -> Array:
    """Rows of mass (M☉), radius (km), Λ and central energy density, from light stars to the table's end.

    Both inputs are positive and never fall. A repeated pressure is a first-order phase transition.
    Without `twins`, the rows end just past the first maximum in mass.
    """
    span = np.log(pressure[-1] / pressure[0]) + 2 * np.log(energy[-1] / energy[0])
    fine, stars = np.empty((4, len(pressure) + int(span / 0.05) + 2)), np.empty((MAX_STARS, 4))
    count = _sequence(
        np.require(pressure, float, ["C", "W"]), np.require(energy, float, ["C", "W"]), twins, fine, stars
    )
    return stars[:count]
