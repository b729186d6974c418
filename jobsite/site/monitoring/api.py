from ninja import Router

from jobsite.core.web.http import Request
from jobsite.site.monitoring.replies import State
from jobsite.site.monitoring.state import read_state

router = Router(tags=["System"])


@router.get("/system", response=State)
def get_system(request: Request) -> State:
    """Workers, clocks, queues, disks, deliveries and upkeep. For site admins."""
    return read_state(request.user)
