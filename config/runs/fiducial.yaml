# The eccentricity paper's source, under the narrowed prior on which the engines are compared.
detectors:
  H1: {asd: aLIGO_O4_high_asd.txt}
injection: {mass_1: 2, mass_2: 1, lambda_1: 14.7, lambda_2: 1744, snr: 34}
redshift: 0
waveform: {approximant: TaylorF2, tidal_order: 6}
prior: fiducial
fix: [luminosity_distance, theta_jn, psi, ra, dec]
sampler: dynesty
