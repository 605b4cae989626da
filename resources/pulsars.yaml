# Radio masses in solar masses, each with its 1 sigma error.
J0348+0432: {mass: 2.01, error: 0.04, credit: "Antoniadis et al. 2013"}
J0740+6620: {mass: 2.08, error: 0.07, credit: "Fonseca et al. 2021"}
J1614-2230: {mass: 1.908, error: 0.016, credit: "Arzoumanian et al. 2018"}
