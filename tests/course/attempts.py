"""What learners write for each exercise, as changes to the lesson's own solution."""

from typing import NamedTuple

ALL = None  # in place of the text to change: the whole cell


class Attempt(NamedTuple):
    old: str | None
    new: str
    fault: str = ""  # how a line of the verdict begins, after its ✗. A right attempt has none

    def source(self, solution):
        if self.old is ALL:
            return self.new
        assert self.old in solution, f"The solution no longer holds {self.old!r}."
        return solution.replace(self.old, self.new)


def right(old, new):
    return Attempt(old, new)


def wrong(old, new, *, fault):
    return Attempt(old, new, fault)


HOURS = '"""Give the café\'s opening hours."""'
APPROVER = 'return node.input["euros"] <= 10 or {"euros": 10}'
LIMA = ', ToolCall("temperature", {"city": "Lima"})'
RECOVER = """%%oxy llm script
def script(messages, tools):
    text = messages[-1]["content"]
    if text.isdigit():
        return f"The temperature is {text}."
    return ToolCall("temperature", {"city": text.split()[-1][:-1]})"""
POSITIVE = '''%%oxy tool
from pydantic import PositiveInt

def price(item: Literal["tea", "coffee", "cake"], cups: PositiveInt = 1) -> int:
    """Give the price of an order, in euros."""
    return MENU[item] * cups'''
WITH_AN_IF = '''%%oxy tool
def price(item: Literal["tea", "coffee", "cake"], cups: int = 1) -> int:
    """Give the price of an order, in euros."""
    if cups < 1:
        raise ValueError("Order one cup or more.")
    return MENU[item] * cups'''
SALE_AT_THE_TILL = """%%oxy aspect sale --on till
async def sale(call, proceed):
    return await proceed() - 40"""
ONE_BY_ONE = """%%oxy flow --uses shelf_price buy
async def thrifty(ctx, items):
    prices = {item: await ctx.call("shelf_price", item=item) for item in items}
    await ctx.call("buy", min(prices, key=prices.get))"""
READERS = "list_files read_file"
ONLY_READS = "its model is offered only tools that read"
TRUSTED = '!= "nursery_stock"'
STRUCK = 'step.executor == "hire_tables"'
RECOUNT = 'mas.fork(party, "count_guests", output=90)'
STAGES = ', "builder": "Build it."}, {"tester"'
REFILE = 'mas.fork(misfiled, "default#1", output="Lamps")'
OWN_MAP = """%%oxy flow --uses "shop > Vases"
async def delivery(ctx, items):
    return [await ctx.call("shop > Vases", item) for item in items]"""

# By the exercise's heading.
ATTEMPTS = {
    "Write a tool": [
        right("a - b", "-b + a"),
        wrong("a - b", "b - a", fault="the answer is 42. It is -42"),
        wrong("a - b", "abs(a - b)", fault="8 minus 50 is -42"),
    ],
    "Put it to work": [
        right(ALL, "%oxy agent calc --uses subtract multiply add"),
        wrong("add multiply subtract", "subtract", fault="it can still add"),
        wrong(
            ALL,
            "%oxy agent calc --uses add multiply\n%oxy agent master --uses calc calendar subtract",
            fault="subtract is called by calc",
        ),
    ],
    "Make a tool findable": [
        right(HOURS, '"""Say during which hours we are open."""'),
        wrong(HOURS, "# Give the café's opening hours.", fault="table_7 is called"),
        wrong(HOURS, '"""Return the contents of table 7."""', fault="table_7 is called"),
    ],
    "Let the types say no": [
        right(ALL, POSITIVE),
        wrong("ge=1", "ge=0", fault="0 cups are refused"),
        wrong("ge=1", "gt=1", fault="1 cup is sold"),
        wrong(ALL, WITH_AN_IF, fault="the schema tells the model"),
    ],
    "Write the approver": [
        right(APPROVER, 'return {"euros": min(node.input["euros"], 10)}'),
        wrong(APPROVER, 'return {"euros": 10}', fault='refund is called giving "paid back 9'),
        wrong(' or {"euros": 10}', "", fault='refund is called giving "paid back 10'),
        wrong("<= 10", "<= 100", fault='refund is called giving "paid back 10'),
    ],
    "Save a turn": [
        right(
            ALL,
            'calls = [ToolCall("temperature", {"city": city}) for city in ("Lima", "Oslo")]\n'
            'turns = [calls, "Oslo is the colder."]',
        ),
        wrong(LIMA, "", fault='temperature is called with {"city": "Lima"}'),
        wrong('"Lima is warmer.",', "", fault="the run is done"),
    ],
    "Recover from an error": [
        right(ALL, RECOVER),
        wrong('rstrip("?.")', 'rstrip("?")', fault='temperature is called with {"city": "Oslo"}'),
        wrong(": city}", ': "Oslo" if last["role"] == "tool" else city}', fault="for Cusco"),
    ],
    "Ask what if": [
        right(ALL, """%oxy fork mended bill --input '{"nights": 3, "rate": 60}' -o cheaper"""),
        wrong('input={"nights": 3, "rate": 60}', "output=180", fault="bill is called with"),
        wrong('fork(mended, "bill", input=', 'run("bill", ', fault="the reservation is reused"),
    ],
    "Stop only when it matters": [
        right("count_nights:after if output < 0", "@tool:after if output <= -1"),
        wrong("< 0", "<= 0", fault='count_nights is called with {"start": "2027-04-06"}'),
        wrong("< 0", "> 0", fault='count_nights is called with {"start": "2027-05-09"}'),
    ],
    "Carry on after a failure": [
        right("fork(failed)", 'fork(failed, "charge")'),
        wrong("fork(failed)", 'run("checkout", 14)', fault="the reservation is reused"),
        wrong("(failed)", '(failed, "charge", output="charged 240")', fault="the card reader"),
    ],
    "Find the leak": [
        right('"coupon"', '"voucher"'),
        wrong("ctx.session", "ctx.request", fault="Ann still has her coupon"),
        wrong("ctx.session[", "ctx.app[", fault="Ann still has her coupon"),
        wrong("ctx.session.get", "ctx.app.get", fault="Ann still has her coupon"),
    ],
    "Hold a sale": [
        right("def sale(", "def twenty_off("),
        wrong("- 20", "* 0.8", fault="the answer is 510. It is 440"),
        wrong("await proceed() - 20", "20", fault="the answer is 510. It is 40"),
        wrong(ALL, SALE_AT_THE_TILL, fault="rice costs 160"),
    ],
    "Write a flow": [
        right(ALL, ONE_BY_ONE),
        wrong("_, cheapest = min(zip(prices, items))", "cheapest = min(items)", fault="of bread"),
        wrong("item=cheapest", 'item="rice"', fault="of milk and rice"),
    ],
    "A reader that cannot write": [
        right(READERS, "read_file"),
        wrong(READERS, "read_file write_file", fault=ONLY_READS),
        wrong(READERS, "read_file move_file", fault=ONLY_READS),
        wrong(READERS, "read_file filer", fault=ONLY_READS),
        wrong(READERS, "list_files", fault="read_file is called"),
    ],
    "Close the gap": [
        right(TRUSTED, 'in ("nursery_delete_plant", "nursery_clearance")'),
        wrong(TRUSTED, '== "nursery_clearance"', fault="nursery_delete_plant still asks"),
        wrong(TRUSTED, '!= "stock"', fault="nursery_stock is called"),
    ],
    "Correct an answer": [
        right("A trailer costs 3 euros a day.", "It is €3 a day."),
        wrong('bank.samples.review(note.sample_id, "approved")', "", fault="its sample is"),
        wrong("correction=", "comment=", fault="its correction has"),
        wrong("score=0", "score=1", fault="its score is 0"),
    ],
    "Mend the cause": [
        right("We have two tandems, at 20 euros a day.", "Each of our two costs €20 a day."),
        wrong(", at 20 euros a day", "", fault="the answer gives the price"),
        wrong("# Tandems\nWe have two tandems", "# For two\nTwo-seaters", fault="the search finds"),
    ],
    "Find a run": [
        right("much late return", "How much is a late return?"),
        wrong("much late return", "late", fault="no other question is found"),
        wrong("much late return", "helmets free", fault="the question about a late"),
    ],
    "Teach by example": [
        right("The fountain has stopped", "Fountain trouble"),
        wrong(
            'stopped", "expected": "parks"', 'stopped", "expected": "water"', fault="it is shown"
        ),
        wrong("The fountain has stopped", "The lawn is dry", fault="it is shown"),
    ],
    "Score what you care about": [
        right('0 if expected == "water" else 0.5', '{"water": 0}.get(expected, 0.5)'),
        wrong("== expected:", '== expected != "water":', fault="water sent to water"),
        wrong('expected == "water"', '"water" in (output, expected)', fault="roads sent to water"),
    ],
    "Strike a step": [
        right(STRUCK, '"tables" in step.intention'),
        wrong(STRUCK, '"guests" in step.intention', fault="order_pizzas is called"),
        wrong("hire_tables", "Hire tables", fault="hire_tables is never called"),
    ],
    "Add a member": [
        right('"Books a band."', '"Finds a band, and books it."'),
        wrong(" --uses book_band", "", fault="book_band is called by musician"),
        wrong("fitter musician", "fitter", fault="book_band is called by musician"),
        wrong("counter caterer fitter", "caterer", fault="no member has left"),
    ],
    "Fork a team": [
        right(ALL, "%oxy fork party count_guests --output 90 -o bigger"),
        wrong(
            '"count_guests", output=90',
            '"order_pizzas", input={"guests": 90}',
            fault="hire_tables is called",
        ),
        wrong(
            RECOUNT,
            'mas.run("committee", "Order pizzas for 90 guests. Hire tables for 90 guests.")',
            fault="the first plan is reused",
        ),
    ],
    "Combine two patterns": [
        right('"handbook" in found(brief)[-1]', 'found(brief)[-1].startswith("The handbook")'),
        wrong('if "handbook" in', 'if "Handbook" in', fault="search is called once"),
        wrong('("search", "Look up refunds."), ', "", fault="the order is"),
    ],
    "Reshape a team": [
        right(
            ALL, 'team("studio", {"builder": "Build.", "designer": "Draw."}, {"tester": "Try."})'
        ),
        wrong(', "builder"', '}, {"builder"', fault="there are two stages"),
        wrong(STAGES, '}, {"builder": "Build it.", "tester"', fault="the answer is"),
    ],
    "Undo a wrong turn": [
        right(ALL, "%oxy fork misfiled default#1 --output Lamps -o refiled"),
        wrong(REFILE, 'mas.run("shop", "A red brass lamp")', fault="it is forked at"),
        wrong(
            '"default#1", output="Lamps"',
            '"shop", output="Lamps > Brass > Red"',
            fault="it is forked at",
        ),
    ],
    "Grow a branch": [
        right(ALL, 'new_paths = tuple(f"Hammocks > {cloth}" for cloth in ("Hemp", "Cotton"))'),
        wrong('"Hammocks > Cotton", ', "", fault="cotton has its place"),
        wrong("Hammocks > Hemp", "Hammocks > Hemp > Any", fault='the answer is "Hammocks > Hemp"'),
    ],
    "Skip what you know": [
        right(ALL, OWN_MAP),
        wrong("Vases", "Vases > Glass", fault="the answer is"),
        wrong("Vases", "Chairs", fault="the answer is"),
    ],
    "Send it once": [
        right("@watched", "@watched(repeatable=True)"),
        wrong("texts.append(words)", "pass", fault="the customer gets one text"),
        wrong("@watched", '@watched(name="text")', fault="send_text is called"),
    ],
    "Put words in its mouth": [
        right('f"{MODEL}#1"', "1"),
        wrong('"lily"', '"rose"', fault="price is called"),
        wrong(ALL, 'lily = mas.fork(run, "price", input={"flower": "lily"})', fault="the first"),
    ],
    "Know when to ask": [
        right(ALL, 'mas.add(oxynb.Classifier("gate", examples="labelled", fallback="desk"))'),
        wrong("desk", "desk --threshold 0", fault="a strange message goes to desk"),
        wrong("desk", "desk --threshold 1", fault="a familiar message needs no model"),
    ],
    "Spare the model": [
        right('"classifier"', "weighed.options[2].candidate"),
        wrong('"classifier"', "1", fault="no model is asked"),
        wrong('"classifier")', '"classifier")\n    weighed.roll_back()', fault="no model is asked"),
    ],
}
