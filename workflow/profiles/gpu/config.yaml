# One machine with a CUDA GPU. Unlike `device: auto`, a missing GPU is an error.
cores: all
rerun-incomplete: true
resources:
  gpu: 1
config:
  - device=cuda
