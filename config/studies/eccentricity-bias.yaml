# Cho 2022. Its text defines e0 at 10 Hz, but its numbers need 20 Hz (docs/papers.md).
templates:
  fiducial:
    detectors:
      H1: {asd: aLIGO_O4_high_asd.txt}
    injection: {mass_1: 2, mass_2: 1, eos: APR4_EPP, snr: 114}
    redshift: 0
    time_window: 1
    waveform: {approximant: TaylorF2, tidal_order: 6, eccentricity_frequency: 20}
    prior: eccentricity
    fix: [luminosity_distance, theta_jn, psi, ra, dec]
    sampler: dynesty
    live_points: 1000

runs:
  snr-17: {like: fiducial, injection: {snr: 17}}
  snr-34: {like: fiducial, injection: {snr: 34}}
  snr-68: {like: fiducial, injection: {snr: 68}}
  all-parameters: {like: fiducial, injection: {snr: 34, theta_jn: 0.4, psi: 1.0, ra: 0.8, dec: 0.5}, fix: []}
  e0-0: {like: fiducial, injection: {eccentricity: 0}}
  e0-0.004: {like: fiducial, injection: {eccentricity: 0.004}}
  e0-0.008: {like: fiducial, injection: {eccentricity: 0.008}}
  e0-0.012: {like: fiducial, injection: {eccentricity: 0.012}}
  e0-0.0152: {like: fiducial, injection: {eccentricity: 0.0152}}
  e0-0.016: {like: fiducial, injection: {eccentricity: 0.016}}
  e0-0.02: {like: fiducial, injection: {eccentricity: 0.02}}
  e0-0.022: {like: fiducial, injection: {eccentricity: 0.022}}
  e0-0.024: {like: fiducial, injection: {eccentricity: 0.024}}
  e0-0.025: {like: fiducial, injection: {eccentricity: 0.025}}
  e0-0.0251: {like: fiducial, injection: {eccentricity: 0.0251}}
  e0-0.0252: {like: fiducial, injection: {eccentricity: 0.0252}}
  e0-0.0253: {like: fiducial, injection: {eccentricity: 0.0253}}
  e0-0.026: {like: fiducial, injection: {eccentricity: 0.026}}
  e0-0.028: {like: fiducial, injection: {eccentricity: 0.028}}
  e0-0.03: {like: fiducial, injection: {eccentricity: 0.03}}
  e0-0.031: {like: fiducial, injection: {eccentricity: 0.031}}
  e0-0.032: {like: fiducial, injection: {eccentricity: 0.032}}
  e0-0.033: {like: fiducial, injection: {eccentricity: 0.033}}
  e0-0.034: {like: fiducial, injection: {eccentricity: 0.034}}
  e0-0.036: {like: fiducial, injection: {eccentricity: 0.036}}
  e0-0.038: {like: fiducial, injection: {eccentricity: 0.038}}
  e0-0.04: {like: fiducial, injection: {eccentricity: 0.04}}
  e0-0.041: {like: fiducial, injection: {eccentricity: 0.041}}
  e0-0.043: {like: fiducial, injection: {eccentricity: 0.043}}
  e0-0.045: {like: fiducial, injection: {eccentricity: 0.045}}
  # Figure 14's sources. The paper gives their Λ̃ alone; δΛ̃ is that of a star 1 with no tides.
  alike-0.008:
    like: fiducial
    injection: {mass_1: 2.0182, mass_2: 0.9920, eos: null, lambda_tilde: 179, delta_lambda_tilde: 86, eccentricity: 0.008}
  alike-0.016:
    like: fiducial
    injection: {mass_1: 2.0727, mass_2: 0.9686, eos: null, lambda_tilde: 14, delta_lambda_tilde: 7, eccentricity: 0.016}
    allow_wrong_prior: true # the paper's rounded tides give Λ1 = −0.2, just outside the prior

eccentricity_bias:
  reference: snr-34
  snrs: [snr-17, snr-34, snr-68, e0-0]
  full: all-parameters
  scan: e0-*
  biased: [e0-0, e0-0.008, e0-0.016, e0-0.024]
  two_peaks: [e0-0.025, e0-0.0251, e0-0.0252, e0-0.0253]
  boundary: [e0-0.038, e0-0.041]
  alike: [alike-0.008, alike-0.016]
  wrong_eos: e0-0.0152
  population: 10000
  population_eos: APR4_EPP
