"""What differs between the job types: what a workflow names, how it is checked, and how it runs."""

from jobs.definitions.documents import Workflow
from jobs.types.base import Handler
from jobs.types.code import CodeHandler
from jobs.types.pipeline import PipelineHandler


def handler_for(workflow: Workflow) -> Handler:
    return PipelineHandler(workflow) if workflow.type == "spark" else CodeHandler(workflow)
