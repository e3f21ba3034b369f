"""A typed answer such as "4.5 MiB" or "8-way", as a number of the unit that was asked for."""

import math
import re
from dataclasses import dataclass

from explorer import checks
from explorer.errors import ExplorerError

_SIZE, _TIME, _SHARE, _RATIO = "a size", "a time", "a percentage", "a ratio"
_BANDWIDTH, _THROUGHPUT = "a bandwidth", "a throughput"
_DECIMAL = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_BINARY = {"ki": 2.0**10, "mi": 2.0**20, "gi": 2.0**30, "ti": 2.0**40}
_SPELLED = {"kilo": "k", "mega": "m", "giga": "g", "kibi": "ki", "mebi": "mi", "gibi": "gi", "": ""}
_BYTES = _DECIMAL | _BINARY
_MEASURES: dict[str, tuple[str, float]] = {
    **{f"{prefix}b": (_SIZE, scale) for prefix, scale in _BYTES.items()},
    **{f"{word}byte": (_SIZE, _BYTES[prefix]) for word, prefix in _SPELLED.items()},
    **{f"{prefix}b/s": (_BANDWIDTH, scale) for prefix, scale in _BYTES.items()},
    **{
        f"{prefix}{name}": (kind, scale)
        for prefix, scale in _DECIMAL.items()
        for kind, names in (("operation", ("op", "flop")), (_THROUGHPUT, ("op/s", "flop/s")))
        for name in names
    },
    **dict.fromkeys(("ns", "nanosecond"), (_TIME, 1e-3)),
    **dict.fromkeys(("us", "μs", "usec", "microsecond"), (_TIME, 1.0)),
    **dict.fromkeys(("ms", "msec", "millisecond"), (_TIME, 1e3)),
    **dict.fromkeys(("s", "sec", "second"), (_TIME, 1e6)),
    **dict.fromkeys(("%", "percent", "per cent", "percentage"), (_SHARE, 1.0)),
    **dict.fromkeys(("x", "×", "times", "fold"), (_RATIO, 1.0)),
}
_MEASURED = (_SIZE, _TIME, _SHARE, _RATIO, _BANDWIDTH, _THROUGHPUT)
_MULTIPLES = {"thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_TYPED_MULTIPLES = _MULTIPLES | {"k": 1e3, "m": 1e6, "g": 1e9, "bn": 1e9}
_SYNONYMS = {
    **dict.fromkeys(("way", "wavefront", "turn"), "pass"),
    **dict.fromkeys(("program", "cta", "threadblock"), "block"),
    **dict.fromkeys(("config", "configuration"), "combination"),
    **{"reg": "register", "col": "column", "zeroe": "zero"},
}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_LEAD = r"[~≈]|about|roughly|[a-z_]+ ?="
_WORDS = r"(?:[a-z]{2}\d+|(?<= )\d+-[a-z]|\D)*"  # "dp4a" and "32-byte" hold no second number
_TYPED = re.compile(
    rf"(?:{_LEAD})?\s*(?P<top>[-+]?{_NUMBER})(?:\s*/\s*(?P<bottom>{_NUMBER}))?[\s-]*(?P<unit>{_WORDS})",
    re.IGNORECASE,
)
_GROUPING = re.compile(r"(?<=\d)(?<!^0)[ ,](?=\d{3}(?!\d))|(?<=\d)_")  # but "0,022" has a decimal comma
_LONGEST = 100


@dataclass(frozen=True)
class Unit:
    """Units of one kind convert by their scales. A thing that is counted is its own kind."""

    kind: str
    scale: float = 1.0


@dataclass(frozen=True)
class Answer:
    value: float
    is_converted: bool = False
    rounding: float = 0.0  # how far off a figure may be for having been read in another unit
    as_typed: float = math.nan  # before it was converted

    def matches(self, expected: float, tolerance: float) -> bool:
        return math.isclose(self.value, expected, rel_tol=max(tolerance, 1e-12), abs_tol=self.rounding)


def read_answer(typed: str, unit: str | None, question: str = "") -> Answer:
    """With no `unit`, the question names none, so a word of its own is as good as any."""
    text = _GROUPING.sub("", " ".join(typed.split())).replace(",", ".")
    found = len(text) <= _LONGEST and _TYPED.fullmatch(text.replace("−", "-").replace("E", "e"))
    if not found or not (bottom := float(found["bottom"] or 1)):
        raise ExplorerError(f"Type one number{f', with or without its unit ({unit})' if unit else ''}.")
    value, word = float(found["top"]) / bottom, text[found.start("unit") :].strip(" .")
    if not word:
        is_share = unit and found["bottom"] and _unit(unit).kind == _SHARE
        return Answer(100 * value, is_converted=True) if is_share else Answer(value)
    given = _unit(word)
    if not unit:
        is_named = given.kind in map(_thing, re.findall(r"\w+", question.casefold()))
        if given.kind in (_SHARE, _RATIO) or is_named or not given.kind:
            return Answer(value * given.scale)
        raise ExplorerError(f"This asks for a plain number, not for “{word}”.")
    wanted, *others = map(_unit, unit.split(" or "))
    named = {given.kind, *(() if given.kind in _MEASURED else _things(word))}
    if given.kind and not any(each.kind in named for each in (wanted, *others)):
        kind = f", which is {given.kind}" if given.kind in _MEASURED else ""
        raise ExplorerError(f"This asks for {unit}, not for “{word}”{kind}.")
    factor = given.scale / wanted.scale if given.kind or wanted.kind not in _MEASURED else given.scale
    if factor == 1:
        return Answer(value)
    is_rounded = wanted.kind in _MEASURED and not found["bottom"]  # a count is exact
    return Answer(value * factor, True, _rounding(found["top"]) * factor * is_rounded, value)


def checked_unit(unit: object) -> str:
    if not isinstance(unit, str) or not unit.strip() or re.search(r"\b\d", unit):
        checks.refuse("unit", unit, 'a unit or a thing to count, such as "MiB" or "blocks"')
    return str(unit).strip()


def unit_named(question: str) -> str | None:
    """The unit that a question asks in: "How many KiB…", "…, in µs?", "What percentage…"."""
    asking = [part for part in re.split(r"(?<=[.?])\s+", question) if part.endswith("?")] or [question]
    if counted := re.search(r"(?:how many|the (?:most|fewest)) (.*)", asking[-1], re.IGNORECASE):
        multiple = ""
        for word in re.findall(r"[\w/%-]+(?:['’]s\b)?", counted[1])[:6]:
            if word in _MULTIPLES:
                multiple = f"{word} "
            elif _measure(word) or re.fullmatch(r"(?!(?:its|this|does|has|was)$)[a-z-]{2,}s", word):
                return multiple + word
    for word in re.findall(r"(?:\b[Ii]n |\()([^\s\d,.?()]+)", question[question.rfind(asking[-1]) :]):
        if _measure(word) and word != "x":
            return str(word)
    return "%" if re.search("percent|per cent", asking[-1], re.IGNORECASE) else None


def with_unit(digits: str, unit: str | None) -> str:
    unit = unit and unit.partition(" or ")[0]
    if unit in (None, "%", "×"):
        return digits + (unit or "")
    return f"{digits} {_singular(unit) if unit and digits == '1' and not _measure(unit) else unit}"


def _measure(word: str) -> Unit | None:
    word = word.casefold()
    found = _MEASURES.get(word) or _MEASURES.get(word.removesuffix("s"))
    return Unit(*found) if found else None


def _unit(words: str) -> Unit:
    """Of a phrase, the first word is the unit: "blocks per SM", "times as fast". A multiple may lead."""
    if whole := _measure(words):
        return whole
    first, *rest = words.casefold().split()
    if first in _TYPED_MULTIPLES:
        unit = _unit(" ".join(rest)) if rest else Unit("")
        return Unit(unit.kind, unit.scale * _TYPED_MULTIPLES[first])
    if measure := _measure(first):
        is_rate = rest[:1] in (["per"], ["a"], ["/"]) and rest[1:] in (["second"], ["s"])
        return _measure(f"{first}/s") or Unit(words) if is_rate else measure
    return Unit(_thing(first))


def _things(words: str) -> set[str]:
    """What a phrase may count: "thread blocks" may be blocks, and "threads per block" may not."""
    counted = re.split(r"/|\s(?:per|an?|each|on|in|for)\s", words.casefold())[0]
    return set(map(_thing, counted.split()))


def _thing(word: str) -> str:
    return _SYNONYMS.get(_singular(word), _singular(word))


def _singular(word: str) -> str:
    return re.sub(r"(?<=ss|ch|sh)es$|(?<!s)s$", "", word.rstrip("'’"))


def _rounding(number: str) -> float:
    """Half of the last digit, if there are the three digits that the dashboard shows."""
    digits, _, exponent = number.partition("e")
    if len(re.sub(r"\D", "", digits).lstrip("0")) < 3 or exponent:
        return 0.0
    return 0.5001 * 10.0 ** -len(digits.partition(".")[2])
