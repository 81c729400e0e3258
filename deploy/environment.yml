# From the top of the checkout:   conda env create -f deploy/environment.yml
# conda supplies Python, and two libraries that PyPI has no build of for Intel Macs. pip installs ardask and the rest.
name: ardask
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - cryptography
  - numba
  - pip
  - pip:
      - ..
