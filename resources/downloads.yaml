# Public data, by its path under $TIDINGS_DATA or the cache. Credit belongs to the publishers.
# Strain: LIGO and Virgo, through the Gravitational Wave Open Science Center (CC BY 4.0).
strain/GW170817/H-H1_LOSC_CLN_4_V1-1187007040-2048.gwf:
  url: https://dcc.ligo.org/public/0146/P1700349/001/H-H1_LOSC_CLN_4_V1-1187007040-2048.gwf
  credit: LIGO and Virgo, P1700349
strain/GW170817/L-L1_LOSC_CLN_4_V1-1187007040-2048.gwf:
  url: https://dcc.ligo.org/public/0146/P1700349/001/L-L1_LOSC_CLN_4_V1-1187007040-2048.gwf
  credit: LIGO and Virgo, P1700349
strain/GW170817/V-V1_LOSC_CLN_4_V1-1187007040-2048.gwf:
  url: https://dcc.ligo.org/public/0146/P1700349/001/V-V1_LOSC_CLN_4_V1-1187007040-2048.gwf
  credit: LIGO and Virgo, P1700349
strain/GW170817/GWTC1_GW170817_PSDs.dat:
  url: https://dcc.ligo.org/public/0158/P1900011/001/GWTC1_GW170817_PSDs.dat
  credit: LIGO and Virgo, P1900011
strain/GW190425/L-L1_HOFT_C01_T1700406_v3-1240211456-4096.gwf:
  url: https://dcc.ligo.org/LIGO-T1900685/public/L-L1_HOFT_C01_T1700406_v3-1240211456-4096.gwf
  credit: LIGO and Virgo, T1900685
strain/GW190425/V-V1Online_T1700406_v3-1240214000-2000.gwf:
  url: https://dcc.ligo.org/LIGO-T1900685/public/V-V1Online_T1700406_v3-1240214000-2000.gwf
  credit: LIGO and Virgo, T1900685
posteriors/GW170817_GWTC-1.hdf5:
  url: https://dcc.ligo.org/public/0157/P1800370/005/GW170817_GWTC-1.hdf5
  credit: LIGO and Virgo, P1800370
posteriors/GW190425_posterior_samples.h5:
  url: https://dcc.ligo.org/public/0165/P2000026/002/posterior_samples.h5
  credit: LIGO and Virgo, P2000026
posteriors/posterior_samples_narrow_spin_prior.dat:
  url: https://zenodo.org/records/4679013/files/posterior_samples_narrow_spin_prior.dat
  checksums: https://zenodo.org/api/records/4679013
  credit: Ghosh et al. 2021, Zenodo 4679013
posteriors/posterior_samples_broad_spin_prior.dat:
  url: https://zenodo.org/records/4679013/files/posterior_samples_broad_spin_prior.dat
  checksums: https://zenodo.org/api/records/4679013
  credit: Ghosh et al. 2021, Zenodo 4679013
