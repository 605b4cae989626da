# Radio masses in solar masses, each with its 1 sigma error.
J0348+0432: {mass: 1.806, error: 0.037, credit: "Saffer et al. 2025, arXiv:2412.02850"}
J0740+6620: {mass: 2.08, error: 0.07, credit: "Fonseca et al. 2021"}
J1614-2230: {mass: 1.937, error: 0.014, credit: "Agazie et al. 2023, the NANOGrav 15-year data set"}
