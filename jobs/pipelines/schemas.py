"""The columns of a saved pipeline's stages, for someone who may look at the job but not edit it."""

from pydantic import BaseModel, Field

from jobs.definitions.models import Version
from jobs.definitions.versions import validate_pipeline
from jobsite.core.access.models import Project, User
from jobsite.core.faults import Forbidden
from transformations.pipelines.protocol import Column


class Schemas(BaseModel):
    schemas: dict[str, list[Column]] = Field({}, description="By stage, and by `<stage>.errors` if connected.")
    postponed: dict[str, str] = Field({}, description="By stage, why only a run can tell its columns.")
    withheld: dict[str, str] = Field({}, description="By stage, what you would need to see its columns.")


def schemas_of(user: User, project: Project, version: Version, branch: str) -> Schemas:
    """Checked with that user's own rights, so it opens no connection and shows no dataset that they could not."""
    withheld: dict[str, str] = {}
    # What follows a stage that is left out gets no columns, for want of its input.
    while stages := [stage for stage in version.workflow.stages if stage.name not in withheld]:
        workflow = version.workflow.model_copy(update={"stages": stages})
        try:
            found = validate_pipeline(user, project, branch, workflow, version)
        except Forbidden as refusal:
            closed = {fault.stage: fault.message for fault in refusal.faults if fault.stage}
            if not closed:
                raise
            withheld |= closed
        else:
            return Schemas(schemas=found.schemas, postponed=found.postponed, withheld=withheld)
    return Schemas(withheld=withheld)
