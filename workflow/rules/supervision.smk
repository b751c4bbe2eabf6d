# What happens around the jobs: warnings, limits, sharing, and a report of a run that failed in part.

import json
import subprocess
import tempfile

from crossground.pipeline.hardware import memory_mb
from crossground.pipeline.checks.notices import Machine, findings
from crossground.pipeline.sharing import SharedFiles
from crossground.pipeline.shortfall import find_shortfall

SHARED = SharedFiles(workflow, SOURCES.is_made)


def supervised(build_dag):
    """Snakemake has no hook between choosing the executor and taking its lock."""

    def build():
        if workflow.executor_plugin is None or not workflow.is_main_process or SHORTFALL.failures:
            return build_dag()
        if not on_cluster() and not {"mem", "mem_mb", "mem_mib"} & set(workflow.global_resources):
            workflow.register_resource("mem_mb", memory_mb())
        shares = workflow.execution_settings.lock and not (workflow.dryrun or SOURCES.generated)
        if shares:
            SHARED.wait_for_turn()
        build_dag()
        if shares:
            SHARED.note_plan()
        if len(workflow.dag):
            cores = workflow.resource_settings.cores or 1  # a cluster's run may name none
            for finding in findings(SOURCES, Machine(cores, on_cluster())):
                if finding.level != "ok":
                    logger.warning(str(finding))

    return build


if workflow.modifier.is_main_snakefile() and hasattr(workflow, "_build_dag"):
    workflow._build_dag = supervised(workflow._build_dag)


def gather_what_finished(shortfall, gathering):
    """A second Snakemake runs the gathering rules alone, without the missing files."""
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "config.json")
        settings.write_text(json.dumps(config), encoding="utf-8")
        command = [sys.executable, "-m", "snakemake", *gathering, "--allowed-rules", *gathering]
        command += ["--snakefile", workflow.main_snakefile, "--configfile", str(settings)]
        command += ["--cores", "1", "--forceall", "--nolock", "--quiet", "rules", "progress"]
        if methods := workflow.deployment_settings.deployment_method:
            command += ["--sdm", *(method.item_to_choice() for method in methods)]
        environment = os.environ | shortfall.save(Path(folder, "shortfall.json"))
        environment.pop("SNAKEMAKE_PROFILE", None)
        return subprocess.run(command, env=environment, check=False).returncode == 0


onstart:
    SHARED.release_when_made()
    # Under a rate limit, Snakemake 9.27 keeps a timer for every job that has ended, and 150 of them
    # take half a core. No run reaches the default of 100 jobs a second, so that limit is lifted.
    limit = getattr(workflow.scheduler, "job_rate_limiter", None)
    if limit and (limit.max_jobs, limit.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None


onerror:
    scheduler = workflow.scheduler
    interrupted = scheduler.running or scheduler.open_jobs or scheduler._user_kill
    if scheduler.failed and not interrupted and not SHORTFALL.failures:
        shortfall, gathering = find_shortfall(workflow.dag, scheduler.failed)
        gathered = gathering and gather_what_finished(shortfall, gathering)
        logger.error(f"\n{shortfall}")
        if gathered:
            place = "report.html" if "report_page" in gathering else "tables"
            logger.error(f"What did finish is in {OUT}/{place}")
