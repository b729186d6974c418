"""What an empty code editor starts from. Each runs as it is."""

EXAMPLES = {
    "python": """\
def main(ctx):
    print("Running for", ctx.logical_time, "with", ctx.params)

    # With an input `orders` and an output `large-orders`:
    # import pandas as pd
    # orders = pd.read_parquet(ctx.inputs["orders"])
    # orders[orders.amount > 100].to_parquet(ctx.outputs["large-orders"] / "rows.parquet")
""",
    "pyspark": """\
def main(ctx):
    squares = ctx.spark.range(5).selectExpr("id", "id * id as square")
    squares.show()

    # With an output `squares`:
    # squares.write.mode("overwrite").parquet(str(ctx.outputs["squares"]))
""",
    "script": """\
set -euo pipefail

echo "Running for $JOBSITE_LOGICAL_DATE"
""",
}
