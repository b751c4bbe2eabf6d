"""What jobs ask of the machine or the cluster. Snakemake passes arguments by these names."""

from collections.abc import Callable
from typing import Any

from crossground.pipeline.encoder_plan import EncoderPlan
from crossground.pipeline.plan import Job, Plan
from crossground.runtime.hardware import expects_gpu


def growing(amount: int) -> Callable[..., int]:
    """A resource that doubles with each retry."""
    return lambda wildcards, attempt: amount * 2 ** (attempt - 1)


def memory_for_vectors(wildcards: Job, input: Any, attempt: int) -> int:
    return (1500 + 8 * int(input.size_mb)) << (attempt - 1)


def on_cluster(workflow: Any) -> bool:
    return bool(workflow.remote_exec or not workflow.local_exec)


class Hardware:
    def __init__(self, workflow: Any, plan: Plan) -> None:
        self.workflow, self.partition = workflow, plan.config.gpu_partition
        self.has_gpu = expects_gpu(plan.config.device, plan.sources.store)
        # Sums depend on the number of threads, so on a CPU it must not follow --cores.
        self.threads = plan.config.threads
        # One job at a time on this machine's GPU, unless a profile or --resources allows more.
        if "gpu" not in workflow.global_resources:
            workflow.register_resource("gpu", 1)

    def loading_threads(self, wildcards: Job) -> int:
        """On one machine, a job that waited for four free cores would leave the GPU idle."""
        return max(self.threads, 4) if self.has_gpu and on_cluster(self.workflow) else self.threads

    def gpu(self, encoder: EncoderPlan | None = None) -> dict[str, Callable[..., Any]]:
        """For jobs that can use a GPU. They ask for one unless their encoder is no network."""
        workflow = self.workflow

        def wanted(wildcards: Job) -> int:
            return int(self.has_gpu and (not encoder or bool(encoder.record(wildcards).network)))

        def every_shard(wildcards: Job) -> int | None:
            alone = not on_cluster(workflow) and workflow.global_resources["gpu"].value == 1
            return 1 if wanted(wildcards) and alone else None

        def partition(
            wildcards: Job, input: Any, attempt: int, threads: int, rulename: str, async_run: Any
        ) -> Any:
            if wanted(wildcards):
                return self.partition
            # A rule's own resource hides the default, so this job must be given it.
            usual = workflow.resource_settings._parsed_default_resources.get("slurm_partition")
            job = {"input": input, "attempt": attempt, "threads": threads, "rulename": rulename}
            return usual and usual.evaluate(wildcards, **job, async_run=async_run).value

        resources: dict[str, Callable[..., Any]] = {"gpu": wanted, "every_shard": every_shard}
        return resources | ({"slurm_partition": partition} if self.partition else {})
