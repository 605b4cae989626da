"""A slow, plain integration of the TOV and Love equations in radius, sharing nothing with the product's solver."""

import numpy as np
from scipy.integrate import solve_ivp

KM_PER_SOLAR_MASS = 1.4766250380501247


def star(phases, central_pressure):
    """Mass, radius and Λ. Each phase, from the centre out, is (lowest pressure, p → ε, p → dε/dp)."""
    phases = [phase for phase in phases if phase[0] < central_pressure]
    r = 1e-4
    state = [4 / 3 * np.pi * r**3 * phases[0][1](central_pressure), central_pressure, 2.0]
    for i, (lowest, energy, slope) in enumerate(phases):

        def rates(r, state, lowest=lowest, energy=energy, slope=slope):
            m, p, y = state
            e, g = energy(max(p, lowest)), 1 / (1 - 2 * m / r)
            nu = 2 * g * (m + 4 * np.pi * r**3 * p) / r**2
            q = 4 * np.pi * g * (5 * e + 9 * p + (e + p) * slope(max(p, lowest))) - 6 * g / r**2 - nu**2
            dy = -(y * y + y * g * (1 + 4 * np.pi * r * r * (p - e)) + r * r * q) / r
            return [4 * np.pi * r * r * e, -(e + p) * nu / 2, dy]

        def end(r, state, lowest=lowest):
            return state[1] - lowest

        end.terminal = True
        solution = solve_ivp(rates, (r, 100), state, events=end, rtol=1e-9, atol=[1e-12, 1e-22, 1e-10])
        r, (m, p, y) = solution.t[-1], solution.y[:, -1]
        outside = phases[i + 1][1](lowest) if i + 1 < len(phases) else 0
        state = [m, p, y - 4 * np.pi * r**3 * (energy(lowest) - outside) / (m + 4 * np.pi * r**3 * p)]
    c, y = m / r, state[2]
    top = 1.6 * c**5 * (1 - 2 * c) ** 2 * (2 + 2 * c * (y - 1) - y)
    bottom = 2 * c * (6 - 3 * y + 3 * c * (5 * y - 8)) + 4 * c**3 * (13 - 11 * y + c * (3 * y - 2) + 2 * c**2 * (1 + y))
    bottom += 3 * (1 - 2 * c) ** 2 * (2 - y + 2 * c * (y - 1)) * np.log(1 - 2 * c)
    return m / KM_PER_SOLAR_MASS, r, 2 / 3 * top / bottom / c**5
