import asyncio

from oxynb import MAS, Context, Tool
from tests.support.parts import with_flow


def changes(node):
    return [(c.scope, c.action, c.path, c.value) for c in node.changes]


def test_each_scope_lasts_as_long_as_its_name_says():
    def count(ctx: Context):
        scopes = (ctx.app, ctx.session, ctx.request, ctx.node)
        for scope in scopes:
            scope["n"] = scope.get("n", 0) + 1
        return [scope["n"] for scope in scopes]

    async def main(ctx, input):
        await ctx.call("count")
        return await ctx.call("count")

    mas = with_flow(main, count)
    assert mas.run("main", session="a").output == [2, 2, 2, 1]
    assert mas.run("main", session="a").output == [4, 4, 2, 1]
    assert mas.run("main", session="b").output == [6, 2, 2, 1]
    assert mas.app == {"n": 6}


def test_in_place_changes_are_recorded_as_small_as_they_are():
    def shop(ctx: Context):
        ctx.app["cart"].append("tea")
        ctx.app["user"]["name"] = "kim"
        ctx.app["seen"].add(2)
        del ctx.app["old"]

    mas = MAS(Tool(shop))
    cart = ["milk"]
    mas.app.update(cart=cart, user={"id": 1}, seen={1}, old=0)
    assert sorted(changes(mas.run("shop").nodes[0])) == [
        ("app", "delete", ("old",), None),
        ("app", "extend", ("cart",), ["tea"]),
        ("app", "extend", ("seen",), {2}),
        ("app", "set", ("user", "name"), "kim"),
    ]
    assert cart == ["milk", "tea"]


def test_parallel_calls_are_each_credited_with_their_own_change():
    async def log(ctx: Context, n: int):
        ctx.request["log"].append(n)
        await asyncio.sleep(0.01 * (3 - n))

    async def main(ctx, input):
        ctx.request["log"] = items = []
        await ctx.gather(ctx.call("log", n=n) for n in range(3))
        items.append("end")

    root, *tools = with_flow(main, log).run("main").nodes
    assert [changes(node) for node in tools] == [
        [("request", "extend", ("log",), [n])] for n in range(3)
    ]
    assert [change.value for change in root.changes] == [[], ["end"]]
