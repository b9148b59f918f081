channels:
  - conda-forge
dependencies:
  - python=3.8
  - pytorch 1.7.* cpu*
  - tensorboard=2.4
  - openmpi
  - cmake
  - cxx-compiler
  - pip
  - pip:
      - horovod==0.28.1
