"""Recognise an unknown field name as a probable misspelling of a known one, whose value would be lost."""

import re
from collections.abc import Set
from dataclasses import dataclass
from functools import cache, lru_cache

from stroomlijn.events.schemas import REGISTER_FIELDS, TOPICS_BY_NAME, Topic

_MAX_NAME_LENGTH = 48
# The patterns below match a compact name: lower case, with letters and digits only.
_SEPARATOR_PATTERN = re.compile("[^a-z0-9]+")
_QUALIFIER = "(?P<qualifier>total|energy|electricity|register|reading|usage|active|(?P<power>power))"
_ELECTRICITY_AFFIX_PATTERN = re.compile(
    # Power has no tariff, so W after a tariff is a misspelling of Wh.
    "(?:(?:t|tariff?|tarief)?0?(?P<tariff>[0-9]|low|dal|high|normaa?l)(?:k?w$)?"
    f"|(?P<unit>[km]?wh)|{_QUALIFIER}){{0,5}}"
)
_GAS_PATTERN = re.compile(
    f"(?:total)?gas(?:[dn]?m3?|l|lit(?:er|re)s?|[km]?wh|[mg]j|volume|{_QUALIFIER}){{0,3}}"
)
_TARIFF_NUMBERS = {"1": "1", "low": "1", "dal": "1", "2": "2", "high": "2", "normal": "2", "normaal": "2"}
# Energy per phase differs from a register's name by one character.
_PHASE_ENERGY_PATTERN = re.compile("(im|ex)portl[123]wh")
_ALIAS_PATTERNS = {
    "capacity_kw": "capacity([km]?w|k?va|a)?",
    "dwelling_type": "dwelling",
    "has_solar": "(is|has)?solar(panels)?",
    "municipality_code": "municipality",
}


@dataclass(frozen=True)
class _NearMiss:
    likely_fields: tuple[str, ...]
    # If True, the name is harmless in an event that has all of `likely_fields`: a device's own total, say.
    may_be_redundant: bool


def find_likely_fields(topic: Topic, unknown_name: str, present_fields: Set[str]) -> tuple[str, ...]:
    """Return the fields of `topic` that `unknown_name` probably means, or () if it is no near miss.

    `present_fields` are the known fields that have a value in the same event.
    """
    near_miss = _match_name(topic.name, unknown_name) if len(unknown_name) <= _MAX_NAME_LENGTH else None
    if not near_miss or (near_miss.may_be_redundant and present_fields >= set(near_miss.likely_fields)):
        return ()
    return near_miss.likely_fields


@lru_cache(4096)
def _match_name(topic_name: str, name: str) -> _NearMiss | None:
    topic, compact_name = TOPICS_BY_NAME[topic_name], _to_compact_name(name)
    if topic.has_quantities and (near_miss := _match_gas(compact_name) or _match_electricity(compact_name)):
        return near_miss
    match = _compile_typo_pattern(topic_name).fullmatch(compact_name)
    if not match or not match.lastgroup or _PHASE_ENERGY_PATTERN.fullmatch(compact_name):
        return None
    return _NearMiss((match.lastgroup,), may_be_redundant=match.lastgroup not in REGISTER_FIELDS)


def _match_gas(compact_name: str) -> _NearMiss | None:
    if not (match := _GAS_PATTERN.fullmatch(compact_name)):
        return None
    return _NearMiss(("gas_dm3",), bool(match["qualifier"]) or compact_name.startswith("total"))


def _match_electricity(compact_name: str) -> _NearMiss | None:
    """Match a direction with a tariff, a unit of energy and qualifiers: each optional, in any order."""
    direction = _compile_direction_pattern().search(compact_name)
    affixes = direction and _ELECTRICITY_AFFIX_PATTERN.fullmatch(compact_name.replace(direction[0], "", 1))
    if not direction or not affixes:
        return None
    # `import_power`, `imported` and `expert` need a unit or a tariff to be recognisable as energy.
    is_ambiguous = affixes["power"] or direction[0] != direction.lastgroup
    if is_ambiguous and not (affixes["unit"] or affixes["tariff"]):
        return None
    return _NearMiss(
        tuple(
            f"{direction.lastgroup}_t{number}_wh" for number in _TARIFF_NUMBERS.get(affixes["tariff"], "12")
        ),
        may_be_redundant=bool(affixes["qualifier"]) or not affixes["tariff"],
    )


@cache
def _compile_direction_pattern() -> re.Pattern[str]:
    words = ("import", "export")
    return re.compile("|".join(f"(?P<{word}>{word}(?:ed|s)?|{_build_typo_regex(word)})" for word in words))


@cache
def _compile_typo_pattern(topic_name: str) -> re.Pattern[str]:
    """Return a pattern with a named group for each field whose misspelling rejects an event.

    A misspelt optional attribute of a reading, such as its serial, is no reason to reject its energy.
    """
    topic = TOPICS_BY_NAME[topic_name]
    return re.compile(
        "|".join(
            f"(?P<{field.name}>{_build_typo_regex(_to_compact_name(field.name))}"
            f"|{_ALIAS_PATTERNS.get(field.name, '(?!)')})"
            for field in topic.fields
            if field.is_required or field.kind == "register" or not topic.has_quantities
        )
    )


def _build_typo_regex(word: str) -> str:
    """Return a regex for `word` with at most one character replaced, omitted, inserted or transposed.

    An appended character is no typo: it makes another unit, as in `import_w` or `gas_dm3_h`.
    """
    variants = [f"{word[:index]}.?{word[index + 1 :]}" for index in range(len(word))]
    for index in range(1, len(word)):
        variants.append(f"{word[:index]}.{word[index:]}")
        variants.append(f"{word[: index - 1]}{word[index]}{word[index - 1]}{word[index + 1 :]}")
    return "|".join(variants)


def _to_compact_name(name: str) -> str:
    return _SEPARATOR_PATTERN.sub("", name.lower().replace("³", "3"))
