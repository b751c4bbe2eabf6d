from crossground.data.tables import SPLITS
from crossground.pipeline.job import job
from crossground.retrieval.evaluation.queries import (
    QUERIES,
    SPECIFICITY,
    automated_specificity,
    rank_queries,
)
from crossground.retrieval.loading import load_collection
from crossground.retrieval.matchers.base import load_matcher
from crossground.retrieval.rerankers.class_evidence import ClassEvidence
from crossground.retrieval.rerankers.cross_specificity import CrossSpecificity
from crossground.store.files import array_notes, write_table

with job(globals()) as rule:
    run = {**rule.wildcards, "seed": int(rule.wildcards.seed)}
    parts = {part: load_collection(rule.input, part) for part in SPLITS}
    matcher, evidence = load_matcher(rule.input.matcher), ClassEvidence.load(rule.input.evidence)
    penalties = array_notes(rule.input.matcher)["specificity_c"]
    regressions = {way: CrossSpecificity(c, run["seed"]) for way, c in penalties.items()}
    queries = rank_queries(
        matcher, evidence, parts["train"], parts["test"], rule.params.rerankers, regressions
    )
    write_table(rule.output.queries, queries.assign(**run), QUERIES)
    write_table(
        rule.output.specificity, automated_specificity(matcher, parts).assign(**run), SPECIFICITY
    )
