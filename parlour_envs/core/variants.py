"""Works out the fields of a variant, which is a game that differs from its base game in a few fields."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from parlour_envs.core.options import brief, unknown
from parlour_envs.errors import InputError

if TYPE_CHECKING:
    from parlour_envs.core.game import Game

_SET_BY_VARIANT = ("name", "base", "house_rules")
_RULES_OF_PLAY = ("start", "legal", "apply", "standing")


def variant_fields(base: "Game", name: str, house_rule: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return every field in which a variant differs from its base. The arguments are those of `Game.variant`."""
    _check(base, name, house_rule, changes)
    # A suite fixes opponents for the base's rules, so a variant does not inherit it.
    fields = {"name": name, "title": f"{base.title} ({name})", "version": 0, "base": base, "suite": None}
    if "actions" in changes and base.row == base.actions:
        fields["row"] = 0
    if "briefing" in changes:  # The browser prefers its host's words, which still tell the base's rules.
        fields["host"] = dataclasses.replace(base.host, rules=None)
    fields["house_rules"] = _house_rules(base, house_rule.strip(), changes)
    return fields | dict(changes)


def _check(base: "Game", name: str, house_rule: str, changes: Mapping[str, Any]) -> None:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f'A variant needs a name, such as "oneask", not {brief(name)}.')
    if any(name.lower() == each.name.lower() for each in base.lineage):
        raise InputError(f"A variant of {base.title} needs a name of its own, and {name!r} is taken.")
    if not isinstance(house_rule, str):
        raise InputError(f"house_rule must be a sentence, not {brief(house_rule)}.")
    choices = [field.name for field in dataclasses.fields(base) if field.name not in _SET_BY_VARIANT]
    for key in changes:
        if key not in choices:
            raise InputError(unknown("field of a game", key, choices))
    for key in ("preset", "page"):
        if key in changes and changes[key] is None:
            raise InputError(f"A variant has its base's {key}, unless you give the path of another file.")
    # Search would see any hidden field that the base's `resample` does not know of.
    if changes.get("table", base.table) is not base.table and base.resample and "resample" not in changes:
        raise InputError(
            "A new table may hold new secrets, so give resample too. Choose from: a rule of your own, None, or the "
            "base game's resample if every seat can see your new fields."
        )


def _house_rules(base: "Game", house_rule: str, changes: Mapping[str, Any]) -> tuple[str, ...]:
    """A new briefing tells all the rules. An inherited briefing must never pass for a full account of changed rules."""
    has_own_briefing = changes.get("briefing") is not None
    inherited = () if has_own_briefing else base.house_rules
    if house_rule:
        return (*inherited, f"A house rule overrides the usual rules: {house_rule}")
    if not has_own_briefing and any(name in changes for name in _RULES_OF_PLAY):
        return (*inherited, f"This game changes the rules of {base.title}, in a way that is not described here.")
    return inherited
