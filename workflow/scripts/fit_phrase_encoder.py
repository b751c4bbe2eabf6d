from crossground.encoders.for_rule import encoder_for
from crossground.encoders.phrase_extraction import phrase_texts
from crossground.job import job
from crossground.storage import read_table, write_arrays

with job(globals()) as rule:
    corpus, encoder = read_table(rule.input.corpus), encoder_for(rule, "phrases")
    arrays, notes = encoder.fit(list(corpus["text"]), phrase_texts(corpus), rule.params.seed)
    write_arrays(rule.output[0], arrays, **notes)
