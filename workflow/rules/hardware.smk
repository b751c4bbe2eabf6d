# What jobs ask of the machine or the cluster.

from crossground.pipeline.hardware import expects_gpu

GPU = expects_gpu(config["device"], SOURCES.store)
# Sums depend on the number of threads, so on a CPU it must not follow --cores.
THREADS = config["threads"]
# Shared files come first, since another run may wait for them. Then the GPU is kept busy, and
# what the longest chains of jobs start from is made.
SHARED_PRIORITY, GPU_PRIORITY, FEEDER_PRIORITY = 20, 10 * GPU, 3
# One job at a time on this machine's GPU, unless a profile or --resources allows more.
if "gpu" not in workflow.global_resources:
    workflow.register_resource("gpu", 1)


def growing(amount):
    """A resource that doubles with each retry."""
    return lambda wildcards, attempt: amount * 2 ** (attempt - 1)


def memory_for_vectors(wildcards, input, attempt):
    return (1500 + 8 * int(input.size_mb)) * 2 ** (attempt - 1)


def on_cluster():
    return workflow.remote_exec or not workflow.local_exec


def gpu_job_threads(wildcards):
    """On one machine, a job that waited for four free cores would leave the GPU idle."""
    return max(THREADS, 4) if GPU and on_cluster() else THREADS


def gpu_resources(role=None):
    """For jobs that can use a GPU. They ask for one unless the encoder in `role` is no network."""

    def wanted(wildcards):
        return int(GPU and (role is None or record(role)(wildcards).network is not None))

    def every_shard(wildcards):
        alone = not on_cluster() and workflow.global_resources["gpu"].value == 1
        return 1 if wanted(wildcards) and alone else None

    def partition(wildcards, input, attempt, threads, rulename, async_run):
        if wanted(wildcards):
            return config["gpu_partition"]
        # A rule's own resource hides the default, so this job must be given it.
        usual = workflow.resource_settings._parsed_default_resources.get("slurm_partition")
        job = {"input": input, "attempt": attempt, "threads": threads, "rulename": rulename}
        return usual and usual.evaluate(wildcards, **job, async_run=async_run).value

    resources = {"gpu": wanted, "every_shard": every_shard}
    return resources | ({"slurm_partition": partition} if config["gpu_partition"] else {})
