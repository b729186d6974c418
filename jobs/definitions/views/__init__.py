from jobs.definitions.views.context import job_context

__all__ = ["job_context"]
