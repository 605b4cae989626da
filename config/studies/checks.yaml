# The targets `quick` and `validate`.
runs:
  quick:
    like: fiducial
    injection: {snr: 34, eccentricity: 0.008}
    waveform: {approximant: IMRPhenomXAS_NRTidalv3}
    sampler: mcmc

validation:
  runs: {mcmc: 200, dynesty: 100}
  approximant: IMRPhenomXAS_NRTidalv3
  seed: 2027
