"""What the Snakefile needs to build the DAG. Nothing here is heavy or touches the network."""
