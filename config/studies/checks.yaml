# The targets `quick` and `validate`.
runs:
  # The eccentricity paper's source, with the default waveform.
  quick:
    detectors:
      H1: {asd: aLIGO_O4_high_asd.txt}
    injection: {mass_1: 2, mass_2: 1, eos: APR4_EPP, snr: 34, eccentricity: 0.008}
    redshift: 0
    time_window: 1
    waveform: {eccentricity_frequency: 20}
    prior: eccentricity
    fix: [luminosity_distance, theta_jn, psi, ra, dec]

validation:
  runs: {mcmc: 200, dynesty: 100}
  approximant: IMRPhenomXAS_NRTidalv3
  seed: 2027
