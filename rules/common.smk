import sys
from pathlib import Path

# In a checkout the package need not be installed. A wheel has no such folder, and needs none.
sys.path.insert(0, str(Path(workflow.basedir, "workflow_scripts")))

from milrel.workflow.plan import load_plan

plan = load_plan(workflow)

RUN_STEP = plan.command
CPU_ENV = "../envs/cpu.yaml"
COMPUTE_ENV = lambda wildcards: f"../envs/{plan.environment}.yaml"


wildcard_constraints:
    dataset="[^/]+",
    encoder="[^/]+",
    model="[^/]+",


def growing(amount):
    """A retry asks for more."""
    return lambda wildcards, attempt: amount * attempt


def target(rule_name):
    """Every job of this rule, once it is known which inputs changed."""

    def receipts(wildcards):
        if plan.files_in_doubt:
            checkpoints.verify_inputs.get(batch=plan.doubts_id)
        return plan.receipts(rule_name)

    return receipts
