"""The TOV and Love-number equations, compiled. G = c = 1: lengths are in km, and pressure and energy density in km⁻².

A cold star that does not rotate obeys the equations of Tolman, Oppenheimer and Volkoff. We integrate them in the
enthalpy h = ∫ dp / (ε + p), which is 0 at the surface (Lindblom 1992):

    dr/dh = −r (r − 2m) / (m + 4π r³ p),        dm/dh = 4π r² ε dr/dh.

Its static quadrupolar tide H(r) follows Hinderer 2008 (arXiv:0711.2420). With y = r H′ / H, which is 2 at the centre,
and the sound speed c_s,

    r dy/dr = −y² − [y (1 − 4π r² (ε − p)) + 4π r² (5ε + 9p + (ε + p) / c_s²) − 6] / (1 − 2m/r)
              + [2 (m + 4π r³ p) / (r − 2m)]².

In place of y we integrate Y = y − 4π r³ ε / (m + 4π r³ p), whose equation has no sound speed in it. Y passes unchanged
through phase transitions and a quark star's surface. There it gives the Love number k2, and Λ = (2/3) k2 (R / M)⁵.

The steps are classical Runge-Kutta ones. The step sizes below keep Λ within the 0.5 % to which the tests hold it
against LAL and against a plain integration. The refined table `fine` has the shape (4, rows).
"""

import numpy as np

from tidings.arrays import Array
from tidings.eos.family import SOLAR_RADIUS_KM
from tidings.jit import formula, kernel, subroutine

SATURATION = 2.0e-4  # the energy density of nuclear matter, 150 MeV/fm³
_DENSEST = 60 * SATURATION  # past a maximum mass, no stable branch begins above this
MAX_STARS = 3000
ENTHALPY, PRESSURE, ENERGY, IS_STOP = range(4)
# The refined table's steps in ln p: in the core, and where p / ε is below _THIN and the star has next to no mass.
_CORE_STEP, _THIN_STEP, _THIN = 0.05, 0.4, 1e-4
# A step of the integration spans at most this share of ε (plus a floor, for the crust), and this much enthalpy.
_ENERGY_STEP, _ENERGY_FLOOR, _ENTHALPY_STEP = 0.06, 0.15 * SATURATION, 0.03
_LEAST_JUMP = 1e-3 * SATURATION  # in ε at one pressure, for a phase transition
_CENTRE = 3e-4  # the share of the central enthalpy that the series about the centre covers
_GROWTH, _DEPTH_STEP = 1.3, 0.06  # a step multiplies s by at most the first, and adds at most this share of its range
_NEWTONIAN = 0.005  # below this compactness, the full form of k2 cancels to nothing
_FIRST_ENERGY, _FIRST_ENTHALPY = 0.9 * SATURATION, (0.012, 0.04)  # at the centre of the first star, a very light one
# From star to star, ln Λ changes by about these: among light stars, near a turn in mass, and elsewhere.
_LIGHT_CHANGE, _TURN_CHANGE, _USUAL_CHANGE = 0.6, 0.03, 0.14
_LIGHT, _TURN, _MASS_STEP = 0.45, (-0.002, 0.004), 0.04  # M☉: a light star; the gains near a turn; the usual gain
_SLACK = 1.6  # a star that changes by more than this times the aim is tried again, nearer
_LEAST_STEP, _MOST_STEP = 1e-5, 0.15  # in ln h at the centre
_NEUTRON_STAR = (0.5, 40.0)  # M☉ and km: a maximum that is lighter or larger is not that of neutron stars


@formula
def _refine(pressure: Array, energy: Array, fine: Array) -> int:
    """Subdivide the table as power laws, add the enthalpy, and mark where a step must end. Returns the rows."""
    fine[ENTHALPY, 0], fine[PRESSURE, 0], fine[ENERGY, 0], fine[IS_STOP, 0] = 0.0, pressure[0], energy[0], 1.0
    n = last_stop = 0
    for i in range(1, len(pressure)):
        ln_p, ln_e = np.log(pressure[i] / pressure[i - 1]), np.log(energy[i] / energy[i - 1])
        step = _CORE_STEP if pressure[i] > _THIN * energy[i] else _THIN_STEP
        parts = 1 + int(max(ln_p, 2 * ln_e * (ln_p > 0)) / step)
        half_p, half_e = np.exp(ln_p / (2 * parts)), np.exp(ln_e / (2 * parts))
        for _ in range(min(parts, fine.shape[1] - 1 - n)):
            p, e = fine[PRESSURE, n], fine[ENERGY, n]
            p1, e1, p2, e2 = p * half_p, e * half_e, p * half_p**2, e * half_e**2
            h = fine[ENTHALPY, n] + ln_p / parts * (p / (e + p) + 4 * p1 / (e1 + p1) + p2 / (e2 + p2)) / 6
            too_far = e2 - fine[ENERGY, last_stop] > _ENERGY_STEP * (e2 + _ENERGY_FLOOR)
            is_jump = ln_p == 0 and e2 - e > _LEAST_JUMP
            if too_far or is_jump or h - fine[ENTHALPY, last_stop] > _ENTHALPY_STEP:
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
    if c < _NEWTONIAN:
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
    s = np.sqrt(min(_CENTRE * centre, centre - fine[ENTHALPY, stop]))
    r = s * np.sqrt(3 / (2 * np.pi * (e + 3 * p)))
    m, y = 4 / 3 * np.pi * e * r**3, 2 - 3 * e / (e + 3 * p)
    while stop >= 0:
        at_stop = np.sqrt(centre - fine[ENTHALPY, stop])
        while s < at_stop:
            end = min(at_stop, _GROWTH * s, s + _DEPTH_STEP * np.sqrt(centre))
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


@formula
def _is_transition(fine: Array, row: int) -> bool:
    return fine[IS_STOP, row + 1] != 0 and fine[ENTHALPY, row + 1] == fine[ENTHALPY, row]


@kernel
def _sequence(pressure: Array, energy: Array, twins: bool, fine: Array, stars: Array) -> int:
    """March up in central enthalpy, in steps short enough that mass, radius and ln Λ interpolate linearly."""
    rows = _refine(pressure, energy, fine)
    top, first = fine[ENTHALPY, rows - 1], 0
    while first < rows - 1 and fine[ENERGY, first] < _FIRST_ENERGY:
        first += 1
    centre = min(max(fine[ENTHALPY, first], _FIRST_ENTHALPY[0]), _FIRST_ENTHALPY[1], top / 2)
    step, count, jump = 0.03, 1, 0
    _star(fine, rows, centre, stars[0])
    while centre < top and count < len(stars):
        while jump < rows - 1 and not (fine[ENTHALPY, jump] > centre and _is_transition(fine, jump)):
            jump += 1
        following = min(centre * np.exp(step), fine[ENTHALPY, jump])
        new, old = stars[count], stars[count - 1]
        _star(fine, rows, following, new)
        gain = new[0] - old[0]
        allowed = _LIGHT_CHANGE if new[0] < _LIGHT else _TURN_CHANGE if _TURN[0] < gain < _TURN[1] else _USUAL_CHANGE
        change = max(abs(np.log(abs(new[2] / old[2]))) / allowed, abs(gain) / _MASS_STEP)
        if change < _SLACK or step < _LEAST_STEP or change != change:
            count, centre = count + 1, following
            is_neutron_star = new[0] > _NEUTRON_STAR[0] and new[1] < _NEUTRON_STAR[1]
            if gain < 0 and (new[3] > _DENSEST or (is_neutron_star and not twins)):
                break
        step = min(_MOST_STEP, step * min(_SLACK, max(0.2, 1 / change))) if change > 0 else 0.05
        if centre == fine[ENTHALPY, jump]:
            step = 1e-3  # a new core grows as the square root of the step
    return count


def solve_stars(pressure: Array, energy: Array, twins: bool = True) -> Array:
    """Rows of mass (M☉), radius (km), Λ and central energy density, from light stars to the table's end.

    Both inputs are positive and never fall. A repeated pressure is a first-order phase transition.
    Without `twins`, the rows end just past the first maximum in mass.
    """
    span = np.log(pressure[-1] / pressure[0]) + 2 * np.log(energy[-1] / energy[0])
    fine, stars = np.empty((4, len(pressure) + int(span / _CORE_STEP) + 2)), np.empty((MAX_STARS, 4))
    pressure, energy = (np.require(values, float, ["C", "W"]) for values in (pressure, energy))
    return stars[: _sequence(pressure, energy, twins, fine, stars)]
