# When does an ignored eccentricity pick the wrong equation of state, and what cures it?
templates:
  paper-source:
    true_eos: APR4_EPP
    analysis:
      waveform: {approximant: TaylorF2, tidal_order: 6, eccentricity_frequency: 20}
    mass: {low: 0.5, high: 2.5}
    source: {mass_1: 2, mass_2: 1, snr: 114}
  # Galactic masses, small spins, and e0 flat up to 0.05 at 10 Hz. That spread is an assumption, not a measurement.
  population:
    true_eos: APR4_EPP
    analysis: {waveform: {approximant: TaylorF2, tidal_order: 6}, spin_width: 0.02}
    mass: {shape: gaussian, mean: 1.33, width: 0.09, low: 1.0, high: 2.0}
    population:
      eccentricity: {low: 0, high: 0.05}
      events: 100
      realizations: 100
  O4:
    like: population
    analysis: {detectors: [H1, L1, V1]}
    population: {highest_distance: 700}
  ET:
    like: population
    analysis: {detectors: [ET], minimum_frequency: 10}
    population: {highest_distance: 4000}

runs:
  cure-mcmc: {like: e0-0.0152, sample_eccentricity: true, sampler: mcmc}
  cure-dynesty: {like: e0-0.0152, sample_eccentricity: true}

eccentric_eos:
  forecasts:
    source: {like: paper-source, source: {maps: [masses, snr]}}
    NRTidalv3-source:
      true_eos: APR4_EPP
      analysis:
        waveform: {approximant: IMRPhenomXAS_NRTidalv3, eccentricity_frequency: 20}
      mass: {low: 0.5, high: 2.5}
      source: {mass_1: 2, mass_2: 1, snr: 114}
    spinning-source: {like: paper-source, analysis: {spin_width: 0.05}, source: {maps: [spins], highest_eccentricity: 0.08}}
    O4-circular: {like: O4, population: {eccentricity: 0}}
    O4: {like: O4}
    A+:
      like: population
      analysis:
        detectors: {H1: {asd: Aplus_asd.txt}, L1: {asd: Aplus_asd.txt}, V1: {}}
      population: {highest_distance: 1200}
    # It takes about a thousand events to tell the true model from its near twins.
    ET-circular: {like: ET, population: {eccentricity: 0, events: 2000, realizations: 30}}
    ET: {like: ET}
    CE: {like: ET, analysis: {detectors: [CE]}}
  checked: [O4, A+, ET, CE]
  checked_sources: 6
  checked_eos: [SLY, KDE0V, SKOP, MPA1, H4]
  cure: [e0-0.0152, cure-mcmc, cure-dynesty]
  waveform_source: NRTidalv3-source
  waveforms: [IMRPhenomXAS_NRTidalv2, IMRPhenomD_NRTidalv2, TaylorF2]
