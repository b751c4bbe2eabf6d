"""Whether a run can finish on this machine, and at what cost."""
