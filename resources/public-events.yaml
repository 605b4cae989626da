# The analysis that each event's name stands for. `file` is in downloads.yaml; `extract` is the same analysis
# on its own, which is used instead where $TIDINGS_DATA has it.
GW170817:
  analysis: GWTC-1 (LIGO and Virgo, P1800370), IMRPhenomPv2_NRTidal, low spins, at the host's redshift of 0.0099
  file: posteriors/GW170817_GWTC-1.hdf5
  facts: {label: IMRPhenomPv2NRT_lowSpin_posterior, redshift: 0.0099, tidal_prior: flat-components}
GW170817-high-spin:
  analysis: GWTC-1 (LIGO and Virgo, P1800370), IMRPhenomPv2_NRTidal, high spins, at the host's redshift of 0.0099
  file: posteriors/GW170817_GWTC-1.hdf5
  facts: {label: IMRPhenomPv2NRT_highSpin_posterior, redshift: 0.0099, tidal_prior: flat-components}
GW190425:
  analysis: the discovery paper's samples (LIGO and Virgo, P2000026), TaylorF2, low spins
  file: posteriors/GW190425_posterior_samples.h5
  extract: posteriors/gw190425_taylorf2-ls_posterior.npz
  facts: {label: TaylorF2-LS, tidal_prior: flat-components, lambda_max: 5000}
GW190425-high-spin:
  analysis: the discovery paper's samples (LIGO and Virgo, P2000026), TaylorF2, high spins
  file: posteriors/GW190425_posterior_samples.h5
  extract: posteriors/gw190425_taylorf2-hs_posterior.npz
  facts: {label: TaylorF2-HS, tidal_prior: flat-components, lambda_max: 5000}
