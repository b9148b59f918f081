name: study
channels:
  - conda-forge
  - defaults
dependencies:
  - python=3.10
  - numpy=1.23.5  # the last that works
  - openmpi>=4
  - pip
  - pip:
      - six
      - tqdm==4.64.1
variables:
  OMP_NUM_THREADS: 4
