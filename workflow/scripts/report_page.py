from pathlib import Path

from crossground.atomic import write_text
from crossground.job import job
from crossground.reporting.report_page import report_page

with job(globals()) as rule:
    page, files, params = Path(rule.output[0]), rule.input, rule.params
    html = report_page(page.parent, files.tables, files.figures, params.config, params.missing)
    write_text(page, html)
