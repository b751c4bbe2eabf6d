# A Slurm cluster with a shared file system. Give your site's partition and account as
# default-resources. `--config device=cuda gpu_partition=NAME` requests a GPU, in that partition,
# for the rules that use one.
executor: slurm
jobs: 64
local-cores: 2
retries: 2 # memory and run time double with each retry
latency-wait: 60
rerun-incomplete: true
resources:
  gpu: 64 # across all running jobs
# One Slurm job for all the matchers of a data set, features and seed.
groups:
  fit_classifiers: retrieval
  fit_matcher: retrieval
  rank: retrieval
