"""Makes the report of what an unfinished run has done, and keeps an earlier run's results."""

import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

from crossground.pipeline.plans.plan import Plan
from crossground.pipeline.reruns.receipts import Receipts
from crossground.pipeline.running.shortfall import GATHERING, PARTIAL, RESULT_RULES, Shortfall
from crossground.store.atomic import remove, write_text
from crossground.store.private_paths import without_folders

BANNER = re.compile(r'\n<section id="outdated".*?</section>', re.DOTALL)
OUT_OF_DATE = (
    "<b>This report is out of date: a later run is incomplete.</b> "
    "Everything below is from the earlier run."
)


class Gathering:
    def __init__(self, workflow: Any, plan: Plan, receipts: Receipts) -> None:
        self.workflow, self.plan, self.receipts = workflow, plan, receipts
        self.partial = Path(plan.paths.results, PARTIAL)

    def mark_report(self, *details: str) -> None:
        """Says at the top of the report, if there is one, that it is out of date."""
        report = Path(self.plan.paths.report)
        if not report.exists():
            return
        # Without its receipt, the next run makes it again even if nothing in it has changed.
        self.receipts.named_as(self.plan.paths.log("report_page")).unlink(missing_ok=True)
        blocks = "".join(f"<pre>{escape(without_folders(text))}</pre>" for text in details)
        banner = f'\n<section id="outdated" class="notice"><p>{OUT_OF_DATE}</p>{blocks}</section>'
        page = BANNER.sub("", report.read_text(encoding="utf-8"), count=1)
        write_text(report, page.replace("</h1>", f"</h1>{banner}", 1))

    def remove_partial(self) -> None:
        remove(self.partial)

    def would_lose_results(self, shortfall: Shortfall) -> bool:
        """Whether the gathered files hold an experiment that this run has not finished."""
        for job in self.workflow.dag.jobs:
            gathers_metrics = job.name in GATHERING and job.name.endswith("_metrics")
            if gathers_metrics and any(Path(path).exists() for path in job.output):
                receipt = self.receipts.read(job)
                if receipt is None or receipt.inputs.keys() & set(shortfall.files):
                    return True
        return False

    def gather(self, shortfall: Shortfall, aside: bool) -> str | None:
        """A second Snakemake runs the gathering rules alone, without the missing files.

        Returns the place of what they made, or None if there is nothing to show.
        """
        dag = self.workflow.dag
        if not any(job.name in RESULT_RULES and dag.noneedrun_finished(job) for job in dag.jobs):
            return None
        wanted = dag.jobs if aside else dag.needrun_jobs()
        jobs = [job for job in wanted if job.name in GATHERING.keys() - set(shortfall.blocked)]
        if not jobs:
            return None
        rules, made = [job.name for job in jobs], {path for job in jobs for path in job.output}
        files = [path for path in shortfall.files if path not in made]
        if not self._run(rules, replace(shortfall, files=files, aside=aside)):
            return None
        folder = self.partial if aside else Path(self.plan.paths.results)
        return str(folder / "report.html" if "report_page" in rules else folder)

    def _run(self, rules: list[str], shortfall: Shortfall) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            settings = Path(folder, "config.json")
            settings.write_text(json.dumps(self.plan.config.as_dict()), encoding="utf-8")
            command = [sys.executable, "-m", "snakemake", *rules, "--allowed-rules", *rules]
            command += ["--snakefile", self.workflow.main_snakefile, "--configfile", str(settings)]
            command += ["--cores", "1", "--forceall", "--nolock", "--quiet", "all"]
            if methods := self.workflow.deployment_settings.deployment_method:
                command += ["--sdm", *(method.item_to_choice() for method in methods)]
            environment = os.environ | shortfall.save(Path(folder, "shortfall.json"))
            environment.pop("SNAKEMAKE_PROFILE", None)
            return subprocess.run(command, env=environment, check=False).returncode == 0
