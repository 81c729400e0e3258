# From the top of the checkout:   conda env create -f deploy/environment.yml
# conda supplies Python; pip installs ardask with the dependencies that pyproject.toml lists.
name: ardask
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - ..
