from pathlib import Path

from crossground.atomic import write_text
from crossground.job import job
from crossground.reporting.report_page import report_page

with job(globals()) as rule:
    page = Path(rule.output[0])
    write_text(
        page, report_page(page.parent, rule.input.tables, rule.input.figures, rule.params.config)
    )
