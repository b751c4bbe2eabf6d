"""What happens around the jobs: what reruns, in which order and within which limits, and how a run
ends."""

import sys
from collections.abc import Callable
from logging import Logger
from pathlib import Path
from typing import Any

from crossground.data.splitting.summary import for_terminal
from crossground.errors import InputError, counted
from crossground.pipeline import internals
from crossground.pipeline.checks.notices import Machine, findings
from crossground.pipeline.plans.order import JobOrder
from crossground.pipeline.plans.plan import Plan
from crossground.pipeline.plans.resources import on_cluster
from crossground.pipeline.reruns.decisions import Reruns, our_rules
from crossground.pipeline.reruns.receipts import Receipts
from crossground.pipeline.running.cards import CardPool, usable_cards
from crossground.pipeline.running.gathering import Gathering
from crossground.pipeline.running.job_costs import planned_jobs
from crossground.pipeline.running.launcher import Launcher
from crossground.pipeline.running.sharing import SharedFiles
from crossground.pipeline.running.shortfall import SO_FAR, command_for, find_shortfall
from crossground.runtime.hardware import memory_mb
from snakemake_logger_plugin_crossground.display import ENDED, EXPLAINED, FOR_USER, PLANNED


class Supervisor:
    """Inside another workflow, it only decides what reruns and starts the scripts."""

    def __init__(self, workflow: Any, plan: Plan, logger: Logger) -> None:
        if missing := internals.missing_parts():
            raise InputError(
                f"This version of Snakemake lacks {', '.join(missing)}, which crossground needs. "
                "Install crossground again, to get a version that it was tested with."
            )
        self.workflow, self.plan, self.logger = workflow, plan, logger
        self.receipts = Receipts(plan.paths, plan.sources.store)
        self.reruns = Reruns(workflow, self.receipts, plan.sources.generated)
        self.gathering = Gathering(workflow, plan, self.receipts)
        self.shared = SharedFiles(workflow, plan.paths.is_made)
        self.launcher = Launcher()
        self.is_main = workflow.modifier.is_main_snakefile()
        internals.start_scripts_with(self.launcher.launch)
        internals.around_planning(workflow, self._plan)
        self.has_display = "crossground" in workflow.output_settings.log_handler_settings

    def on_start(self) -> None:
        self.shared.release_when_made()
        if not on_cluster(self.workflow):
            self.launcher.start_forking()
        if self.has_display:
            jobs = planned_jobs(self.workflow.dag, self.plan)
            cores = self.workflow.resource_settings.cores or len(jobs) or 1
            log = ", ".join(self.workflow.logger_manager.get_logfile())
            self._tell(f"Running {counted(len(jobs), 'job')}. The log is {log}")
            self.logger.info("The jobs begin.", extra={PLANNED: (jobs, cores)})
        internals.lift_default_rate_limit(self.workflow.scheduler)
        outputs = {str(path) for job in self.workflow.dag.needrun_jobs() for path in job.output}
        only_bundles = outputs == {self.plan.paths.bundle}
        if not (self.workflow.touch or self.plan.shortfall or only_bundles):
            self.gathering.mark_report()

    def on_success(self) -> None:
        """Ends with the verdicts that this run asked for."""
        self.launcher.stop()
        self._end_display(explained=False)
        if self.workflow.touch:
            self.reruns.mark_up_to_date()
        if self.workflow.touch or self.plan.shortfall:
            return
        paths = self.plan.paths
        made = {str(path) for job in self.workflow.dag.jobs for path in job.output}
        if paths.report in made:
            self.gathering.remove_partial()
        if self.workflow.output_settings.quiet:
            return
        for path in filter(made.__contains__, map(paths.verdict, ("retrieval", "localization"))):
            lines = Path(path).read_text(encoding="utf-8").splitlines()
            self._tell("\n".join(["", *for_terminal(lines)]))
        if paths.report in made:
            self._tell(f"\nThe report is {paths.report}")
        if paths.bundle in made:
            self._tell(f"The bundle is {paths.bundle}")

    def on_error(self) -> None:
        self.launcher.stop()
        scheduler = self.workflow.scheduler
        stopped = internals.was_interrupted(scheduler)
        explained = bool(scheduler.failed and not stopped and not self.plan.shortfall)
        self._end_display(explained)
        if explained:
            self._explain_failure()
        elif not self.plan.shortfall:
            self._tell(f"For a report of what is done, run: {command_for(SO_FAR)}")

    def _explain_failure(self) -> None:
        shortfall = find_shortfall(self.workflow.dag, self.workflow.scheduler.failed)
        keeps_earlier = self.gathering.would_lose_results(shortfall)
        notes = [str(shortfall)]
        if place := self.gathering.gather(shortfall, aside=keeps_earlier):
            notes.append(f"What did finish is in {place}")
        if keeps_earlier or place != self.plan.paths.report:
            self.gathering.mark_report(*notes)
        if keeps_earlier:
            notes.append(f"The earlier run's results stay in {self.plan.paths.results}.")
        self.logger.error("\n" + "\n".join(notes), extra={FOR_USER: True})

    def _plan(self, build_dag: Callable[[], None]) -> None:
        workflow = self.workflow
        if not workflow.is_main_process or self.plan.shortfall:
            build_dag()
            return
        internals.decide_reruns(workflow.dag, self.reruns.next_reasons)
        executes = workflow.executor_plugin is not None
        if executes and not on_cluster(workflow):
            self._share_out_cards()
        if not (executes and self.is_main):
            build_dag()
        elif SO_FAR in workflow.dag_settings.targets and not workflow.dryrun:
            build_dag()
            sys.exit(self._report_so_far())
        else:
            self._plan_run(build_dag)

    def _plan_run(self, build_dag: Callable[[], None]) -> None:
        workflow, sources = self.workflow, self.plan.sources
        limited = {"mem", "mem_mb", "mem_mib"} & set(workflow.global_resources)
        if not on_cluster(workflow) and not limited:
            workflow.register_resource("mem_mb", memory_mb())
        JobOrder(self.plan.config).apply_to(our_rules(workflow))
        shares = workflow.execution_settings.lock and not (workflow.dryrun or sources.generated)
        if shares:
            self.shared.wait_for_turn()
        build_dag()
        if shares:
            self.shared.note_plan()
        if len(workflow.dag):
            cores = workflow.resource_settings.cores or 1  # a cluster's run may name none
            for finding in findings(sources, Machine(cores, on_cluster(workflow))):
                if finding.level != "ok":
                    self.logger.warning(f"{finding.level.capitalize()}: {finding}")
        elif self.has_display:
            self._tell("Nothing to be done: every result is up to date.")
            self.on_success()

    def _share_out_cards(self) -> None:
        """One GPU job runs for each card, unless a profile or --resources sets another number."""
        device, cards = self.plan.config.device, []
        if device != "mps" and self.plan.sources.choices.gpu:
            try:
                cards = usable_cards(device)
            except InputError as error:
                sys.exit(f"Error: {error}")
        self.launcher.cards = CardPool(cards)
        if "gpu" not in self.workflow.global_resources:
            self.workflow.register_resource("gpu", max(len(cards), 1))

    def _report_so_far(self) -> int:
        """Returns the exit status. It takes no lock, so the run itself may be going on."""
        dag = self.workflow.dag
        if not any(job.name == "report_page" for job in dag.needrun_jobs()):
            self._tell(f"The run is complete. Its report is {self.plan.paths.report}")
            return 0
        if place := self.gathering.gather(find_shortfall(dag), aside=True):
            self._tell(f"The report of what is done is {place}")
            return 0
        message = "No report was made: no experiment has finished with today's data and config."
        if Path(self.plan.paths.report).exists():
            message += f" {self.plan.paths.report} is from an earlier run, and is out of date."
        self.logger.error(f"{message} --dry-run shows what is left to do, and why.")
        return 1

    def _end_display(self, explained: bool) -> None:
        if self.has_display:
            self.logger.info("The jobs have ended.", extra={ENDED: True, EXPLAINED: explained})

    def _tell(self, message: str) -> None:
        self.logger.info(message, extra={FOR_USER: True})
