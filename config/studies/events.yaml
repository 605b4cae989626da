# The real events, as Ghosh et al. 2021 analysed them. Files under results/downloads/ are fetched when needed.
templates:
  GW170817:
    detectors:
      H1:
        strain: results/downloads/strain/GW170817/H-H1_LOSC_CLN_4_V1-1187007040-2048.gwf
        psd: results/downloads/strain/GW170817/GWTC1_GW170817_PSDs.dat
      L1:
        strain: results/downloads/strain/GW170817/L-L1_LOSC_CLN_4_V1-1187007040-2048.gwf
        psd: results/downloads/strain/GW170817/GWTC1_GW170817_PSDs.dat
      V1:
        strain: results/downloads/strain/GW170817/V-V1_LOSC_CLN_4_V1-1187007040-2048.gwf
        psd: results/downloads/strain/GW170817/GWTC1_GW170817_PSDs.dat
    trigger_time: 1187008882.43
    chirp_mass: 1.2
    minimum_frequency: 23
    redshift: 0.0099 # of NGC 4993, which is also where the sky is fixed
    priors: {ra: 3.44616, dec: -0.408084}
    waveform: {approximant: TaylorF2, tidal_order: 6}
    effective_samples: 10000
  # The frames from which LIGO and Virgo subtracted a glitch, as for their own analysis.
  GW190425:
    detectors:
      L1:
        strain: results/downloads/strain/GW190425/L-L1_HOFT_C01_T1700406_v3-1240211456-4096.gwf
        channel: L1:DCS-CALIB_STRAIN_CLEAN_C01_T1700406_v3
      V1:
        strain: results/downloads/strain/GW190425/V-V1Online_T1700406_v3-1240214000-2000.gwf
        channel: V1:Hrec_hoft_16384Hz_T1700406_v3
    trigger_time: 1240215503.02
    chirp_mass: 1.49
    minimum_frequency: 19.4
    waveform: {approximant: TaylorF2, tidal_order: 6}
    effective_samples: 10000

runs:
  GW170817-narrow: {like: GW170817, prior: narrow}
  GW170817-broad: {like: GW170817, prior: broad}
  GW170817-eccentric: {like: GW170817, prior: narrow, sample_eccentricity: true}
  GW170817-NRTidalv3: {like: GW170817, prior: narrow, waveform: {approximant: IMRPhenomXAS_NRTidalv3}}
  GW170817-NRTidalv2: {like: GW170817, prior: narrow, waveform: {approximant: IMRPhenomD_NRTidalv2}}
  GW190425-broad: {like: GW190425, prior: broad}

posteriors:
  paper-GW170817-narrow:
    file: results/downloads/posteriors/posterior_samples_narrow_spin_prior.dat
    tidal_prior: flat-tilde
    lambda_max: 3000
    description: "GW170817: the paper's own samples (Zenodo 4679013), narrow prior, from 23 Hz"
  paper-GW170817-broad:
    file: results/downloads/posteriors/posterior_samples_broad_spin_prior.dat
    tidal_prior: flat-tilde
    lambda_max: 3000
    description: "GW170817: the paper's own samples (Zenodo 4679013), broad prior, from 23 Hz"

events:
  strain: {narrow: GW170817-narrow, broad: GW170817-broad, second: GW190425-broad}
  paper_samples: {narrow: paper-GW170817-narrow, broad: paper-GW170817-broad, second: GW190425-high-spin}
  stack: [GW170817-broad, GW190425-broad]
  eccentric: GW170817-eccentric
  waveforms: [GW170817-NRTidalv3, GW170817-NRTidalv2, GW170817-narrow]
  inference: {family: spectral, events: [GW170817]}
