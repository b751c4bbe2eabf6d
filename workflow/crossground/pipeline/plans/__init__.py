"""Each rule's inputs, parameters and resources. The Snakefile asks for them."""
