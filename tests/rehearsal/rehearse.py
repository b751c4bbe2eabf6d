"""Runs the default config, from downloads to the report, against a mirror that misbehaves.

    make rehearsal DATA=real-data

Raw Wikipedia is gone at first, so the run must end with a report of all else. Then it is back, and
a second run must do only what was missing. The scores mean nothing: see docs/full-run.md.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import published
import stand_ins
import yaml
from mirror import mirror

from crossground.runtime.hardware import memory_mb
from crossground.sources.download import sha256_of
from crossground.specs.home import HOME
from crossground.specs.loading import load_config
from crossground.store.shards import Shards
from crossground.store.tables import read_table

DEFAULTS = load_config({}).as_dict()
EXPERIMENTS = {
    (experiment["dataset"], name)
    for experiment in DEFAULTS["experiments"]
    for name in experiment["features"]
}
RAW_WIKIPEDIA = "wikipedia/wiki_top10cats.tar.gz"
# Each file's mirrors, in order; the others have one that behaves.
MANNERS = {
    RAW_WIKIPEDIA: ["cut"],
    "wikipedia/raw_features.mat": ["wrong", "good"],
    "pascal50s/index.html": ["dead", "good"],
    "pascal50s/images": ["dead", "wrong", "good"],
    "pascal50s/pascal50S.mat": ["busy"],
    "flickr30k/annotations.zip": ["dead", "busy"],
    "flickr30k/flickr30k-images.zip": ["wrong", "cut"],
    "voc2007/VOCtrainval_06-Nov-2007.tar": ["dead", "cut"],
    "word2vec/GoogleNews-vectors-negative300.bin.gz": ["cut"],
}
PAPER_WIDTHS = {
    "pascal50s/paper/images/0": 4096,
    "flickr30k/paper/regions/0": 4096,
    "flickr30k/paper/phrases": 6000,
}
STARTED = r"(?m)^(?:local)?rule (\w+):\n((?:    .*\n)+)"
GATHERING = {"all", "retrieval_metrics", "retrieval_tables", "report_page"}


def changes_to_defaults(server, vgg):
    downloads, model = {}, {"model": str(vgg)}
    for name, source in DEFAULTS["downloads"].items():
        path, each = server.site / name, "/{category}/{name}" * name.endswith("/images")
        urls = [
            f"{server.dead if manner == 'dead' else server.url}/{manner}/{name}{each}"
            for manner in MANNERS.get(name, ["good"])
        ]
        downloads[name] = {"urls": urls}
        if source.get("sha256") and path.exists():
            downloads[name]["sha256"] = _set_checksum(path) if each else sha256_of(path)
    # The default would tune only with a GPU.
    tuned = {"checkpoint": "tune:voc2007", "tuning": {"steps": 4}}
    return {
        "name": "full",
        "downloads": downloads,
        "features": {"paper": {"images": model, "regions": model | tuned}},
        "datasets": {"flickr30k": {"subset": published.FLICKR}},
    }


def _set_checksum(folder):
    photos = sorted(folder.glob("*/*.jpg"), key=lambda photo: photo.name)
    listing = "".join(f"{sha256_of(photo)}  {photo.name}\n" for photo in photos)
    return hashlib.sha256(listing.encode()).hexdigest()


def run(folder, log, cores, targets=()):
    """Returns the exit status."""
    command = [sys.executable, "-m", "snakemake", *targets, "--snakefile", HOME / "Snakefile"]
    command += ["--cores", str(cores), "--configfile", "rehearsal.yaml"]
    print(f"Running; follow it in {log}", flush=True)
    with log.open("w") as output:
        return subprocess.call(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT)


def peaks_in(log):
    """The rule, the highest memory and the mem_mb of each job that ended, in MB."""
    for rule, lines in re.findall(STARTED, log.read_text()):
        named, memory = re.search("benchmark: (.*)", lines), re.search(r"mem_mb=(\d+)", lines)
        if named and memory and (path := log.parent / named[1]).exists():
            peak = pd.to_numeric(pd.read_csv(path, sep="\t")["max_rss"], errors="coerce").fillna(0)
            yield rule, round(peak.max() * 2**20 / 10**6), int(memory[1])


def most_memory_at_once(log):
    """The highest sum of mem_mb over the jobs that had started and not ended."""
    running, most = {}, 0
    events = (
        r"(?m)^(?:local)?rule \w+:\n((?:    .*\n)+)|^(?:Finished|Error in rule)(?s:.*?)jobid: (\d+)"
    )
    for started, ended in re.findall(events, log.read_text()):
        if memory := re.search(r"mem_mb=(\d+)", started):
            running[re.search(r"jobid: (\d+)", started)[1]] = int(memory[1])
        running.pop(ended, None)
        most = max(most, sum(running.values()))
    return most


def jobs_in(log):
    """The rule and wildcards of each job that was started."""
    for rule, lines in re.findall(STARTED, log.read_text()):
        wildcards = re.search("wildcards: (.*)", lines)
        yield rule, wildcards[1] if wildcards else ""


def measured(results):
    tables = [read_table(results / f"metrics/{t}.parquet") for t in ("retrieval", "localization")]
    rows = {
        row for table in tables for row in zip(table["dataset"], table["features"], strict=True)
    }
    return {(dataset, features) for dataset, features in rows if features != "captions"}


def rehearse(server, folder, cores):
    """Yields each thing that must hold, and whether it does."""
    results = folder / "results/full"
    first, second = folder / "without-wikipedia.log", folder / "complete.log"
    lost = {names for names in EXPERIMENTS if names[0] == "wikipedia" and names[1] != "published"}

    server.gone = {RAW_WIKIPEDIA}
    yield "Without raw Wikipedia, the run fails", run(folder, first, cores) != 0
    yield "Its metrics hold all other experiments", measured(results) == EXPERIMENTS - lost
    report = (results / "report.html").read_text()
    said = [*(", ".join(names) for names in lost), "HTTP 404", "--configfile rehearsal.yaml"]
    yield "Its report says what is missing, why, and the command", all(s in report for s in said)
    shutil.copy(results / "report.html", results / "report-without-wikipedia.html")

    server.gone = set()
    yield "With it, the run finishes", run(folder, second, cores) == 0
    yield "Its metrics hold every experiment", measured(results) == EXPERIMENTS
    yield "Its report lacks nothing", 'id="missing"' not in (results / "report.html").read_text()
    others = [job for job in jobs_in(second) if job[0] not in GATHERING and "wiki" not in job[1]]
    yield "It did only what was missing", not others
    met = {manner for manner, _ in +server.asked}
    yield "The mirror cut, delayed and falsified files", met >= {"cut", "busy", "wrong"}

    for name, width in PAPER_WIDTHS.items():
        stored = Shards([results / f"features/{name}.safetensors"])
        yield f"{name} is {width} wide", stored.rows(stored.ids[0]).shape[1] == width
    marks = read_table(results / "metrics/localization.parquet")["untuned_regions"]
    yield "No row is marked as untuned", not marks.any()
    yield "The results hold the tuned weights", any(results.glob("tuned/*.safetensors"))
    yield from memory_claims(results, [first, second])


def rehearse_part(folder, cores, targets):
    log = folder / "part.log"
    yield "The targets are made", run(folder, log, cores, targets) == 0
    yield from memory_claims(folder / "results/full", [log])


def memory_claims(results, logs):
    """Each job against its own `mem_mb`, which follows its model and its data."""
    most = max(map(most_memory_at_once, logs))
    yield f"Jobs were allowed {most} MB at once, of {memory_mb()}", 0 < most <= memory_mb()
    tightest = {}
    for log in logs:
        for rule, peak, allowed in peaks_in(log):
            tightest[rule] = max(tightest.get(rule, (0,)), (peak / allowed, peak, allowed))
    yield "Memory was measured", any(share for share, *_ in tightest.values())
    for rule, (share, peak, allowed) in tightest.items():
        yield f"{rule} took {peak} MB of its {allowed}", share <= 1


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="real data, laid out as docs/full-run.md says")
    parser.add_argument("folder", type=Path, help="for the mirror's files and the run")
    parser.add_argument("--cores", type=int, default=8)
    parser.add_argument("--only", nargs="+", metavar="TARGET", help="make just these, once")
    given = parser.parse_args()
    folder = given.folder.resolve()
    if not (folder / "vgg").exists():  # it is made last
        print("Making the mirror's files", flush=True)
        shutil.rmtree(folder / "site", ignore_errors=True)
        published.publish(given.data, folder / "site")
        stand_ins.write_vgg(folder / "vgg")
    shutil.rmtree(folder / "run", ignore_errors=True)
    (folder / "run").mkdir()
    os.environ["CROSSGROUND_FEATURE_STORE"] = str(folder / "run/store")
    failures = 0
    with mirror(folder / "site") as server:
        changes = changes_to_defaults(server, folder / "vgg")
        (folder / "run/rehearsal.yaml").write_text(yaml.safe_dump(changes))
        if given.only:
            claims = rehearse_part(folder / "run", given.cores, given.only)
        else:
            claims = rehearse(server, folder / "run", given.cores)
        for claim, holds in claims:
            print(f"{'ok' if holds else 'FAILED':8}{claim}", flush=True)
            failures += not holds
    sys.exit(f"{failures} checks failed" if failures else 0)


if __name__ == "__main__":
    main()
