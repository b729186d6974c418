"""Making sure, at a part's start, that its data folder is the one that belongs to its database."""

import os
from contextlib import suppress

from django.conf import settings

from jobsite.core.home import write_private
from jobsite.site.startup import CannotStart
from jobsite.site.system.models import DataFolder

MARK = "site_id"


def check_data_folder() -> None:
    """The first part to start marks its folder. In any other, runs would miss files and sweeps would do harm."""
    row, _ = DataFolder.objects.get_or_create(pk=1)
    folder = settings.DATA_FOLDER
    mark = folder / MARK
    if not row.is_marked:
        with suppress(FileExistsError):
            write_private(mark, str(row.site_id), os.link)
    if not mark.exists():
        raise CannotStart(
            f"`{folder}` is not this site's data folder: it lacks the file `{MARK}`. "
            "Set JOBSITE_DATA to the folder that the site's machines share, and see that it is mounted."
        )
    if mark.read_text().strip() != str(row.site_id):
        raise CannotStart(
            f"`{folder}` is the data folder of another site than the database's. Check JOBSITE_DATA and DATABASE_URL."
        )
    DataFolder.objects.filter(is_marked=False).update(is_marked=True)
