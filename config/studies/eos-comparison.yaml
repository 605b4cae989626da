# Ghosh et al. 2021, on simulated twins of its events. It names no detectors or noise for its injections; ours are
# LIGO as in its second run, and Virgo at design. Its text says 5PN tides, which lose its own ranking (docs/papers.md).
templates:
  simulated:
    detectors:
      H1: {asd: aLIGO_mid_asd.txt}
      L1: {asd: aLIGO_mid_asd.txt}
      V1: {asd: AdV_asd.txt}
    minimum_frequency: 23
    waveform: {approximant: TaylorF2, tidal_order: 6}
    prior: broad
    effective_samples: 10000
  twin-GW170817:
    like: simulated
    injection:
      {mass_1_source: 1.46, mass_2_source: 1.27, eos: APR4_EPP, snr: 32.4, ra: 3.44616, dec: -0.408084, theta_jn: 2.6,
       geocent_time: 1187008882.43, noise_seed: 170817}
    redshift: 0.0099
    fix: [ra, dec]
  twin-GW190425:
    detectors:
      L1: {asd: aLIGO_late_asd.txt}
      V1: {asd: AdV_asd.txt}
    injection:
      {mass_1_source: 2.0, mass_2_source: 1.37, eos: APR4_EPP, snr: 12.9, theta_jn: 0.9, geocent_time: 1240215503.02,
       noise_seed: 190425}
    minimum_frequency: 19.4
    waveform: {approximant: TaylorF2, tidal_order: 6}
    effective_samples: 10000
  injection:
    like: simulated
    injection: {mass_1_source: 1.4, mass_2_source: 1.4, eos: APR4_EPP}

runs:
  twin-GW170817-narrow: {like: twin-GW170817, prior: narrow}
  twin-GW170817-broad: {like: twin-GW170817, prior: broad}
  twin-GW190425-broad: {like: twin-GW190425, prior: broad}
  40-Mpc: {like: injection, injection: {luminosity_distance: 40, noise_seed: 40}}
  70-Mpc: {like: injection, injection: {luminosity_distance: 70, noise_seed: 70}}
  100-Mpc: {like: injection, injection: {luminosity_distance: 100, noise_seed: 100}}
  130-Mpc: {like: injection, injection: {luminosity_distance: 130, noise_seed: 130}}
  160-Mpc: {like: injection, injection: {luminosity_distance: 160, noise_seed: 160}}

eos_comparison:
  twins:
    narrow: twin-GW170817-narrow
    broad: twin-GW170817-broad
    second: twin-GW190425-broad
    simulated: true
    caveat: a simulated twin cannot reproduce this; the target events uses the real data
    second_caveat: a simulated twin cannot reproduce this; the target events uses the real data
  injections: [40-Mpc, 70-Mpc, 100-Mpc, 130-Mpc, 160-Mpc]
  calibration_trials: 500
