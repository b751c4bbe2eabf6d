from pathlib import Path

from crossground.pipeline.jobs.job import job
from crossground.reporting.pages.report import report_page
from crossground.store.atomic import write_text

with job(globals()) as rule:
    page, files, params = Path(rule.output[0]), rule.input, rule.params
    run = Path("results", rule.config["name"])
    html = report_page(
        run, page.parent, files.tables, files.figures, files.verdicts, params.config, params.missing
    )
    write_text(page, html)
