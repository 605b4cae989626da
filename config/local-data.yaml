# The real events from the folder $TIDINGS_DATA, with no download:
#   snakemake events --cores 2 --configfile config/local-data.yaml
# Its GW170817 strain is 32 s long and ends at 1024 Hz, so the band starts at 40 Hz.
templates:
  GW170817:
    minimum_frequency: 40
    detectors:
      H1: {strain: $TIDINGS_DATA/strain/GW170817/H1-strain.hdf5, psd: $TIDINGS_DATA/strain/GW170817/H1-psd.txt}
      L1:
        strain: $TIDINGS_DATA/strain/GW170817/L1-strain.hdf5
        psd: $TIDINGS_DATA/strain/GW170817/L1-psd.txt
        glitches: [[1187008881.29, 1187008881.49]]
      V1: {strain: $TIDINGS_DATA/strain/GW170817/V1-strain.hdf5, psd: $TIDINGS_DATA/strain/GW170817/V1-psd.txt}

runs:
  GW170817-narrow: {like: GW170817, prior: narrow}
  GW170817-broad: {like: GW170817, prior: broad}

events:
  strain:
    second: GW190425-high-spin
    caveat: 32 s of strain from 40 to 1024 Hz cannot reproduce this; the paper used 23 Hz up
  paper_samples: null
  stack: [GW170817-broad, GW190425-high-spin]
