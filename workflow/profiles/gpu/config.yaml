# One machine with CUDA GPUs. Unlike `device: auto`, a missing GPU is an error.
cores: all
rerun-incomplete: true
config:
  - device=cuda
