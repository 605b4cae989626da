# For --software-deployment-method conda. Tidings itself comes from the installation that starts Snakemake.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - astropy==8.0.3
      - bilby==2.8.2
      - corner==2.3.0
      - dynesty==3.1.0
      - gwpy==4.2.0
      - h5py==3.16.0
      - jinja2==3.1.6
      - lalsuite==8.0.2
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.5.5
      - pandas==3.1.2
      - platformdirs==4.16.0
      - pydantic==2.14.4
      - pyyaml==6.0.5
      - requests==2.34.2
      - rich==15.0.0
      - scipy==1.18.1
      - typer==0.37.1
      - urllib3==2.8.1
