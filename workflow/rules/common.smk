# The config, and the plans that the rules ask for their inputs and parameters.

import gc
import os
import sys
from pathlib import Path

# Planning makes many objects and little garbage. The collector need not walk through all that
# Snakemake has imported, time and again.
gc.freeze()
gc.set_threshold(50_000)

# In a checkout the library need not be installed, here or in a rule's conda environment.
LIBRARY = Path(str(workflow.current_basedir)).parent
if (LIBRARY / "crossground").is_dir():
    sys.path.insert(0, str(LIBRARY))
    inherited = filter(None, [os.getenv("PYTHONPATH")])
    os.environ.update(PYTHONPATH=os.pathsep.join([str(LIBRARY), *inherited]))

from crossground.errors import InputError
from crossground.pipeline import order
from crossground.pipeline.code import code_fingerprint as code
from crossground.pipeline.data_plan import FetchPlan, ReaderPlan
from crossground.pipeline.encoder_plan import EncoderPlan, ExportPlan, TuningPlan
from crossground.pipeline.internals import users_input
from crossground.pipeline.localization_plan import LocalizationPlan
from crossground.pipeline.options import workflow_config
from crossground.pipeline.plan import Plan
from crossground.pipeline.report_plan import ReportPlan
from crossground.pipeline.resources import Hardware, growing, memory_for_vectors
from crossground.pipeline.retrieval_plan import RetrievalPlan, StudyPlan
from crossground.pipeline.shortfall import COMMAND_VARIABLE
from crossground.pipeline.supervision import Supervisor
from crossground.pipeline.user_paths import check_workflow_folder
from crossground.specs.catalogue import ROLES

try:
    check_workflow_folder(str(LIBRARY.parent))
    PLAN = Plan(workflow_config(workflow, config), users_input)
    CONFIG = PLAN.config
    SUPERVISOR = Supervisor(workflow, PLAN, logger)
    RETRIEVAL, LOCALIZATION, TUNING = RetrievalPlan(PLAN), LocalizationPlan(PLAN), TuningPlan(PLAN)
except InputError as error:
    if os.getenv(COMMAND_VARIABLE):  # `crossground run` shows no traceback
        sys.exit(f"Error: {error}")
    raise WorkflowError(str(error)) from None

config.update(CONFIG.as_dict())
PATHS, MACHINE = PLAN.paths, Hardware(workflow, PLAN)
FETCH, RAW, PUBLISHED = FetchPlan(PLAN), ReaderPlan(PLAN, "raw"), ReaderPlan(PLAN, "published")
IMAGES, TEXTS, PROPOSALS, REGIONS, PHRASES = (EncoderPlan(PLAN, role) for role in ROLES)
STUDY, EXPORT, REPORT = StudyPlan(PLAN), ExportPlan(PLAN), ReportPlan(RETRIEVAL, LOCALIZATION)

SHARED_PRIORITY, FEEDER_PRIORITY = order.SHARED, order.FEEDER
GPU_PRIORITY = order.GPU if MACHINE.has_gpu else 0


wildcard_constraints:
    dataset=r"[\w-]+",
    features=r"[\w-]+",
    form="raw|published",
    matcher=r"\w+",
    method=r"\w+",
    variant=r"\w+",
    name=r"[\w-]+",
    seed=r"\d+",
    shard=r"\d+",


onstart:
    SUPERVISOR.on_start()


onsuccess:
    SUPERVISOR.on_success()


onerror:
    SUPERVISOR.on_error()
