r"""An engineer moves this crontab and a PySpark script in, chains them, backfills them and keeps it as YAML.

REGION=eu
@daily      cd /srv/etl && bin/orders.sh $REGION $(date +\%F) | gzip > /srv/drop/orders-$(date +\%F).csv.gz
20 0 * * *  /srv/etl/bin/check.sh /srv/drop/orders-$(date +\%F).csv.gz
15 3 * * 0  find /srv/drop -name '*.gz' -mtime +90 -delete
"""

import pytest
from playwright.sync_api import expect

from tests.browser.job_pages import activate, backfill, create_job, press, save
from tests.chromium import choose, go_to, log_in, type_code
from tests.git_host import git_host
from tests.jobs_on_site import LiveProject

pytestmark = [pytest.mark.browser, pytest.mark.spark, pytest.mark.slowest]

FILES = {
    "bin/orders.sh": '#!/bin/sh\nprintf "day,region,amount\\n$2,$1,40\\n$2,$1,2\\n"\n',
    "bin/check.sh": '#!/bin/sh\ngzip --test "$1"\n',
    "revenue.py": """\
import argparse

from pyspark.sql import SparkSession, functions as F


def main():
    parser = argparse.ArgumentParser()
    for option in ("--date", "--drop", "--output"):
        parser.add_argument(option, required=True)
    args = parser.parse_args()
    spark = SparkSession.builder.master("local[*]").appName("revenue").getOrCreate()
    schema = "day string, region string, amount int"
    orders = spark.read.csv(f"{args.drop}/orders-{args.date}.csv.gz", schema=schema, header=True)
    orders.groupBy("day", "region").agg(F.sum("amount").alias("revenue")).write.mode("overwrite").parquet(args.output)
    spark.stop()


if __name__ == "__main__":
    main()
""",
}


@pytest.fixture
def repository_url(tmp_path):
    with git_host(tmp_path / "served") as host:
        repository = host.repository("etl.git")
        repository.commit(FILES)
        (repository.folder / "bin/orders.sh").chmod(0o755)
        repository.commit({})
        yield f"{host.url}/etl.git"


def test_an_engineer_moves_a_crontab_and_a_spark_script_in_and_keeps_them_as_yaml(
    site, page, repository_url, open_folder, tmp_path
):
    live, drop = LiveProject(site), open_folder
    log_in(page, site.url, "admin", site.admin_password)
    page.goto(site.url + live.path)

    def from_git(path, arguments):
        page.get_by_label("Git repository").check()
        page.get_by_label("Repository URL").fill(repository_url)
        page.get_by_label("File to run").fill(path)
        page.get_by_label("Arguments").fill(arguments)
        choose(page, "connections", "drop")

    # The folder that the lines share
    go_to(page, "Connections")
    page.get_by_role("link", name="Add connection").first.click()
    page.get_by_text("Server folder", exact=True).first.click()
    page.wait_for_url("**kind=folder")
    page.get_by_label("Name", exact=True).fill("drop")
    page.locator("[name$=path]").first.fill(str(drop))
    page.get_by_label("Jobs may write to it").first.check()
    page.get_by_label("Same as production").check()
    press(page, "Add connection")
    page.wait_for_url("**/connections/drop")

    # The three lines
    create_job(page, "Clean up", "Script Executor", cron="15 3 * * 0")
    type_code(page, "code", f"find {drop} -name '*.gz' -mtime +90 -delete")
    choose(page, "connections", "drop")
    save(page)
    activate(page)

    create_job(page, "Export orders", "Script Executor", cron="@daily")
    page.get_by_label("Code in a Git checkout").check()
    page.get_by_label("Repository URL").fill(repository_url)
    line = f"bin/orders.sh $REGION $JOBSITE_LOGICAL_DATE | gzip > {drop}/orders-$JOBSITE_LOGICAL_DATE.csv.gz"
    type_code(page, "code", f"set -euo pipefail\nREGION=eu\n{line}\n")
    choose(page, "connections", "drop")
    save(page)

    create_job(page, "Check orders", "Script Executor", after="export-orders")
    from_git("bin/check.sh", f"{drop}/orders-$(date +\\%F).csv.gz")
    press(page, "Save")
    expect(page.locator(".field-errors")).to_contain_text("Use a macro such as ${logical_date}")
    page.get_by_label("Arguments").fill(f"{drop}/orders-${{logical_date}}.csv.gz")
    save(page)
    activate(page)

    # The Spark script, unchanged
    create_job(page, "Revenue", "PySpark Job", after="check-orders")
    from_git("revenue.py", f"--date ${{logical_date}} --drop {drop} --output ${{output(revenue)}}")
    press(page, "Add output")
    page.get_by_label("Output dataset").fill("revenue")
    page.get_by_label("Write mode").select_option(label="Partition")
    save(page)
    activate(page)

    # Two days of the whole chain, as each starts a Java
    go_to(page, "Jobs")
    page.get_by_role("link", name="Export orders", exact=True).click()
    backfill(page, "2026-02-01", "2026-02-02", downstream=True)
    days = ["2026-02-01", "2026-02-02"]
    assert sorted((row["day"], row["revenue"]) for row in live.rows("revenue")) == [(day, 42) for day in days]

    page.get_by_role("link", name="Export orders", exact=True).first.click()
    activate(page)

    # As YAML
    def jobsite(*arguments):
        return site.command(*arguments, env={"JOBSITE_URL": site.url, "JOBSITE_TOKEN": site.token}, check=True).stdout

    file = tmp_path / "pipelines" / f"{live.name}.yaml"
    jobsite("export", live.name, "--to", file.parent)
    file.write_text(edited := file.read_text().replace("REGION=eu", "REGION=us"))
    assert "1 updated" in jobsite("apply", file.parent)
    assert jobsite("export", live.name) == edited
    go_to(page, "Jobs")
    page.get_by_role("link", name="Export orders", exact=True).click()
    expect(page.locator("#job-code")).to_contain_text("REGION=us")
    expect(page.get_by_label("Code in a Git checkout")).to_be_checked()
