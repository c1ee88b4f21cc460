from playwright.sync_api import expect

# One push in three goes missing, as when Jupyter drops messages, and so does the last.
SETUP = """%load_ext oxynb
import asyncio, itertools, oxynb
from oxynb.notebook.widget import Widget

async def echo(ctx, input):
    return f"gave {input}"

async def many(ctx, input):
    for first in range(0, 3000, 100):
        await ctx.gather(ctx.call("echo", n) for n in range(first, first + 100))
        await asyncio.sleep(0.03)

oxynb.current().add(oxynb.Workflow("echo", echo), oxynb.Workflow("many", many, uses=["echo"]))
tell, drops = Widget._tell, itertools.cycle([False, False, True])

def lossy(self, message):
    if "update" not in message or not (next(drops) or message["update"]["settled"]):
        tell(self, message)

Widget._tell = lossy"""


def test_a_large_hierarchy_opens_folded_and_a_long_run_arrives_whole(notebook):
    cells = [SETUP, "%oxy hierarchy shop shop.txt", "%oxy graph shop", "%oxy run many --no-bank"]
    nb = notebook(cells, height=2400)
    lines = (f"Aisle {n % 3} > Shelf {n % 30} > Thing {n}" for n in range(900))
    (nb.folder / "shop.txt").write_text("\n".join(lines))
    nb.run_all()
    expect(nb.output(1)).to_have_text(
        "hierarchy\u2002shop\u2002933 categories in 3 levels · model default"
    )

    topology, run = nb.widget(2), nb.widget(3)
    expect(topology.root.get_by_role("treeitem")).to_have_count(5)
    topology.searchbox("Search").fill("thing 899")
    expect(topology.node("shop > Aisle 2")).to_contain_text("1 inside")
    topology.searchbox("Search").press("Enter")
    expect(topology.node("shop > Aisle 2 > Shelf 29 > Thing 899")).to_be_in_viewport()

    expect(run.status).to_have_text("done")
    run.searchbox("Search").fill("gave")
    expect(run.root.locator(".oxy-search [role=status]")).to_have_text("3,000")
    assert run.root.get_by_role("treeitem").count() < 30
    nb.save()
    assert nb.file.stat().st_size < 500_000
