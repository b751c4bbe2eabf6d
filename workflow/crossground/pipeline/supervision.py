"""What happens around the jobs: warnings, limits, sharing, and how a run ends."""

import json
import os
import subprocess
import sys
import tempfile
from logging import Logger
from pathlib import Path
from typing import Any

from crossground.pipeline.checks.notices import Machine, findings
from crossground.pipeline.display import FOR_USER, Display, wanted
from crossground.pipeline.plan import Plan
from crossground.pipeline.resources import on_cluster
from crossground.pipeline.sharing import SharedFiles
from crossground.pipeline.shortfall import Shortfall, find_shortfall
from crossground.pipeline.warm_start import WarmStart
from crossground.runtime.hardware import memory_mb


class Supervisor:
    def __init__(self, workflow: Any, plan: Plan, logger: Logger, warm_start: WarmStart) -> None:
        self.workflow, self.plan, self.logger = workflow, plan, logger
        self.warm_start = warm_start
        self.shared = SharedFiles(workflow, plan.paths.is_made)
        self.display: Display | None = None
        # Snakemake has no hook between choosing the executor and taking its lock.
        if workflow.modifier.is_main_snakefile() and hasattr(workflow, "_build_dag"):
            self._build_dag, workflow._build_dag = workflow._build_dag, self._build_supervised
            if wanted(workflow, os.environ) and not plan.shortfall.failures:
                self.display = Display(workflow, plan, logger)

    def on_start(self) -> None:
        self.shared.release_when_made()
        if not on_cluster(self.workflow):
            self.warm_start.start()
        if self.display:
            self.display.start()
        # Under a rate limit, Snakemake 9.27 keeps a timer for every job that has ended, and 150 of
        # them take half a core. No run reaches the default of 100 jobs a second, so it is lifted.
        limit = getattr(self.workflow.scheduler, "job_rate_limiter", None)
        if limit and (limit.max_jobs, limit.timespan) == (100, 1):
            self.workflow.scheduler.job_rate_limiter = None

    def on_success(self) -> None:
        """Ends with the verdicts that this run asked for."""
        self.warm_start.stop()
        if self.display:
            self.display.stop()
        if self.plan.shortfall.failures or self.workflow.output_settings.quiet:
            return
        paths = self.plan.paths
        made = {str(path) for job in self.workflow.dag.jobs for path in job.output}
        for path in filter(made.__contains__, map(paths.verdict, ("retrieval", "localization"))):
            print(f"\n{Path(path).read_text(encoding='utf-8')}", end="", file=sys.stderr)
        if paths.report in made:
            print(f"\nThe report is {paths.report}", file=sys.stderr)

    def on_error(self) -> None:
        self.warm_start.stop()
        scheduler = self.workflow.scheduler
        interrupted = scheduler.running or scheduler.open_jobs or scheduler._user_kill
        explained = bool(scheduler.failed and not interrupted and not self.plan.shortfall.failures)
        if self.display:
            self.display.stop(explained)
        if explained:
            shortfall, gathering = find_shortfall(self.workflow.dag, scheduler.failed)
            gathered = gathering and self._gather_what_finished(shortfall, gathering)
            self.logger.error(f"\n{shortfall}", extra=FOR_USER)
            if gathered:
                place = "report.html" if "report_page" in gathering else "tables"
                message = f"What did finish is in {self.plan.paths.results}/{place}"
                self.logger.error(message, extra=FOR_USER)

    def _build_supervised(self) -> None:
        workflow, sources = self.workflow, self.plan.sources
        executes = workflow.executor_plugin is not None and workflow.is_main_process
        if not executes or self.plan.shortfall.failures:
            self._build_dag()
            return
        if self.display:
            self.display.executes = True
        limited = {"mem", "mem_mb", "mem_mib"} & set(workflow.global_resources)
        if not on_cluster(workflow) and not limited:
            workflow.register_resource("mem_mb", memory_mb())
        shares = workflow.execution_settings.lock and not (workflow.dryrun or sources.generated)
        if shares:
            self.shared.wait_for_turn()
        self._build_dag()
        if shares:
            self.shared.note_plan()
        if len(workflow.dag):
            cores = workflow.resource_settings.cores or 1  # a cluster's run may name none
            for finding in findings(sources, Machine(cores, on_cluster(workflow))):
                if finding.level != "ok":
                    self.logger.warning(str(finding))
        elif self.display:
            print("Nothing to be done: every result is up to date.", file=sys.stderr)
            self.on_success()

    def _gather_what_finished(self, shortfall: Shortfall, rules: list[str]) -> bool:
        """A second Snakemake runs the gathering rules alone, without the missing files."""
        with tempfile.TemporaryDirectory() as folder:
            settings = Path(folder, "config.json")
            settings.write_text(json.dumps(self.plan.config.as_dict()), encoding="utf-8")
            command = [sys.executable, "-m", "snakemake", *rules, "--allowed-rules", *rules]
            command += ["--snakefile", self.workflow.main_snakefile, "--configfile", str(settings)]
            command += ["--cores", "1", "--forceall", "--nolock", "--quiet", "rules", "progress"]
            if methods := self.workflow.deployment_settings.deployment_method:
                command += ["--sdm", *(method.item_to_choice() for method in methods)]
            environment = os.environ | shortfall.save(Path(folder, "shortfall.json"))
            environment.pop("SNAKEMAKE_PROFILE", None)
            return subprocess.run(command, env=environment, check=False).returncode == 0
