# Your settings. They merge, key by key, into the studies' defaults. An unknown key is an error.
# The reference is config/README.md in the Tidings repository.

seed: 0
reference: SLY

# The models to rank. Add a line for yours: a LALSimulation name, a file or a CompOSE folder.
# Only that model's evidence and the summaries are then computed.
eos:
  - SLY
  - BHF_BBB2
  - KDE0V
  - KDE0V1
  - SKOP
  - H4
  - HQC18
  - SLY2
  - SLY230A
  - SKMP
  - RS
  - SK255
  - SLY9
  - APR4_EPP
  - SKI2
  - SKI4
  - SKI6
  - SK272
  - SKI3
  - SKI5
  - MPA1
  - MS1B_PP
  - MS1_PP

# Your own analyses, which the target `own` builds. For example:
#
# runs:
#   my-injection:
#     detectors: [H1, L1, V1]
#     injection: {mass_1_source: 1.5, mass_2_source: 1.3, eos: MPA1, luminosity_distance: 100, noise_seed: 1}
#     prior: broad
# posteriors:
#   my-event: {file: data/samples.dat, tidal_prior: flat-components, redshift: 0.01}
# rankings:
#   my-stack: [my-injection, my-event]
# inferences:
#   my-fit: {family: spectral, events: [my-injection], pulsars: [J0740]}
