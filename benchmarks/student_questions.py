"""Seven tools, and questions as students type them. A model wrote the questions and their answers.

`SCORED` was written before any tuning, and is never tuned on. `FOR_TUNING` is for that.
Each row is a kind, a question, and patterns that must all be found in the final answer.
"""

from datetime import date

Question = tuple[str, str, tuple[str, ...]]

WEATHER = {"paris": (17, "cloudy"), "tokyo": (23, "sunny"), "oslo": (4, "snowing")}
WEATHER |= {"cairo": (34, "sunny"), "lima": (19, "foggy"), "london": (11, "raining")}
PRICES = {"pen": 2, "notebook": 7, "backpack": 38, "calculator": 26, "lamp": 19}


def add(a: float, b: float) -> float:
    """Add two numbers."""
    return a + b


def multiply(a: float, b: float) -> float:
    """Multiply two numbers."""
    return a * b


def km_to_miles(km: float) -> float:
    """Convert kilometres to miles."""
    return round(km / 1.609344, 1)


def miles_to_km(miles: float) -> float:
    """Convert miles to kilometres."""
    return round(miles * 1.609344, 1)


def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    degrees, sky = WEATHER[city.lower().partition(",")[0]]
    return f"{degrees} degrees Celsius, {sky}"


def get_price(item: str) -> int:
    """Get the price of an item in the school shop, in euros."""
    return PRICES[item.lower().removesuffix("s")]


def days_between(start: date, end: date) -> int:
    """Count the days from one date to another."""
    return (end - start).days


TOOLS = (add, multiply, km_to_miles, miles_to_km, get_weather, get_price, days_between)

SCORED: tuple[Question, ...] = (
    ("one", "whats 4817 plus 2956", ("7773",)),
    ("one", "347 * 29?", ("10063",)),
    ("one", "Convert 5 km to miles", (r"3\.1",)),
    ("one", "how far is 26.2 miles in km", (r"42\.2",)),
    ("one", "is it cold in oslo rn", ("4", "snow|cold")),
    ("one", "Do I need an umbrella in London today?", ("rain",)),
    ("one", "how much does a backpack cost", ("38",)),
    ("one", "days from 2027-01-10 to 2027-04-02 pls", ("82",)),
    ("one", "I have 1289 points and just got 476 more, whats my total", ("1765",)),
    ("one", "price of the calculator?", ("26",)),
    ("one", "weather tokyo", ("23",)),
    ("one", "There are 48 boxes with 36 eggs each. How many eggs is that?", ("1728",)),
    ("two", "What's the weather in Paris and in Cairo?", ("17", "34")),
    ("two", "how much is a pen and how much is a lamp", ("2", "19")),
    ("two", "what is 613 + 289 and what is 73 * 41", ("902", "2993")),
    ("two", "convert 12 km to miles and 30 miles to km", (r"7\.5", r"48\.3")),
    ("two", "weather in lima? also whats the price of a notebook", ("19", "7")),
    ("two", "Give me the temperature in Oslo and Tokyo", ("4", "23")),
    ("two", "need 88*17 and 64*23 for homework", ("1496", "1472")),
    ("two", "How many miles is 100 km, and what's the weather like in London?", (r"62\.1", "11")),
    ("two", "cost of a backpack, and days between 2027-05-01 and 2027-06-15", ("38", "45")),
    ("two", "10 miles and 50 miles in kilometres please", (r"16\.1", r"80\.5")),
    ("chain", "Add 238 and 519, then multiply the result by 13", ("9841",)),
    ("chain", "multiply 47 by 19 then add 256", ("1149",)),
    ("chain", "how much would 14 backpacks cost", ("532",)),
    ("chain", "Look up the price of a lamp and multiply it by 23", ("437",)),
    ("chain", "count the days from 2027-02-01 to 2027-03-10 and times that by 24", ("888",)),
    (
        "chain",
        "I ran 13 km and then 29 km. Add them up and convert the total to miles",
        (r"26\.1",),
    ),
    ("chain", "whats the total for a calculator plus a notebook", ("33",)),
    ("chain", "convert 40 miles to km, then add 17 to it", (r"81\.4",)),
    ("chain", "Get the temperature in Cairo, then multiply it by 12", ("408",)),
    ("chain", "what's (126 + 377) * 8", ("4024",)),
    ("none", "hi!", ("hello|hi|hey|help",)),
    ("none", "what's the capital of Italy", ("rome",)),
    ("none", "who wrote Hamlet?", ("shakespeare",)),
    ("none", "how do you say thank you in spanish", ("gracias",)),
    ("none", "What gas do plants take in for photosynthesis?", ("carbon dioxide|co2",)),
    ("none", "opposite of hot?", ("cold",)),
    ("none", "which planet is the biggest", ("jupiter",)),
    ("none", "What keyword defines a function in Python?", ("def",)),
)

FOR_TUNING: tuple[Question, ...] = (
    ("one", "sum of 7391 and 648", ("8039",)),
    ("one", "70 km is how many miles", (r"43\.5",)),
    ("one", "hows the weather in lima", ("19",)),
    ("one", "what do notebooks go for", ("7",)),
    ("two", "weather for london + weather for paris", ("11", "17")),
    ("two", "whats 59 times 62? and the price of a pen?", ("3658", "2")),
    ("two", "turn 8 km into miles, and 3 km too", ("5", r"1\.9")),
    ("two", "add 455 and 872. also is it sunny in cairo", ("1327", "sunny")),
    ("chain", "take 83 times 27 and then add 415", ("2656",)),
    ("chain", "add 17 and 58, then add 964 to that", ("1039",)),
    ("chain", "what do 17 calculators cost", ("442",)),
    ("chain", "find the price of a backpack then multiply by 6", ("228",)),
    ("chain", "Days from 2027-07-01 to 2027-08-20? Then multiply that by 35.", ("1750",)),
    ("chain", "multiply 15 by 12 and convert that many miles to km", (r"289\.7",)),
    ("chain", "a lamp and a backpack together cost how much", ("57",)),
    ("chain", "(64 * 18) + 777 = ?", ("1929",)),
    ("none", "good morning", ("morning|hello|help",)),
    ("none", "capital of japan?", ("tokyo",)),
    ("none", "Who painted the Mona Lisa", ("vinci",)),
    ("none", "what is H2O", ("water",)),
)
