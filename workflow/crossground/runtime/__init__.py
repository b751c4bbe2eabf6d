"""The machine: devices, precision, threads and progress."""
