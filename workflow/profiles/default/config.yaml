# One machine, all its cores.
cores: all
rerun-incomplete: true
