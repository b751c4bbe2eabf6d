from crossground.encoders.for_rule import encoder_for
from crossground.encoders.phrase_extraction import write_phrase_vectors
from crossground.job import job
from crossground.storage import read_arrays, read_table

with job(globals()) as rule:
    encoder = encoder_for(rule, "phrases", rule.config["device"])
    encoder.restore(*read_arrays(rule.input.encoder))
    write_phrase_vectors(rule.output[0], encoder, read_table(rule.input.sentences))
