"""The drill's workflow: a cursor, children, a skip, a join, a query's wait and an approval."""

SHOPS = 3
# Like the other writers, they fill a mark into a ready-made file. Here it is a number.
PAGED = """
import pathlib, random, sys

def main(ctx):
    page = ctx.state.get("page", 0)
    pathlib.Path(ctx.outputs["pages"], "0.parquet").write_bytes({blank!r}.replace(b"x" * 32, b"%032d" % page))
    ctx.state["page"] = page + 1
    if random.random() < 0.15:
        sys.exit({code})
    return [{shops} * page + shop for shop in range({shops})]
"""
PER_SHOP = """
import pathlib, random, sys, time

def main(ctx):
    item = ctx.params["item"]
    pathlib.Path(ctx.outputs["sales"], "0.parquet").write_bytes({blank!r}.replace(b"x" * 32, b"%032d" % item))
    time.sleep(random.uniform(0, 0.3))
    if random.random() < 0.2:
        sys.exit({code})
    return item
"""
SOMETIMES = """
def main(ctx):
    if ctx.upstream["paged"][0] % 5 == 4:
        ctx.skip("Not this page.")
"""


def flow_jobs(blank, code):
    def python(source, **more):
        return {"type": "python", "code": source.format(blank=blank, code=code, shops=SHOPS), "retries": 1, **more}

    def after(**trigger_by):
        return {"active": True, "trigger_by": trigger_by}

    return {
        "paged": python(PAGED, outputs=[{"dataset": "pages", "mode": "append"}]),
        "per-shop": python(
            PER_SHOP,
            outputs=[{"dataset": "sales", "mode": "append"}],
            for_each={"items": "upstream.paged", "parallel": SHOPS},
            connections=["shop"],
            **after(success=["paged"]),
        ),
        "sometimes": python(SOMETIMES, wait_for={"sql": "select 1", "connection": "shop"}, **after(success=["paged"])),
        "joined": python("pass", **after(all=["per-shop", "sometimes"])),
        "deliver": python("pass", wait_for={"approval": "owner", "timeout_seconds": 12}, **after(success=["joined"])),
    }
