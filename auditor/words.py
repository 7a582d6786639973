"""Small pieces of English that every part needs."""

from collections.abc import Collection

_LONGEST_LIST = 6
_LONGEST_WORD = 80


def counted(number: int, noun: str) -> str:
    """`1 zone`, `1,200 zones`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def enumerate_briefly(items: Collection[object]) -> str:
    """`a, b and c`, or the first few and a count of the rest."""
    words = sorted(map(str, items)) if isinstance(items, set | frozenset) else [str(item) for item in items]
    if len(words) > _LONGEST_LIST:
        words[_LONGEST_LIST - 1 :] = [f"{len(words) - _LONGEST_LIST + 1:,} more"]
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words) or "none"


def near(word: str, options: Collection[str], cutoff: float = 0.75, most: int = 3) -> list[str]:
    """The options that the word may be a misspelling of, the likeliest first. Case does not count."""
    from difflib import get_close_matches

    folded = {option.lower(): option for option in sorted(options)}
    return [folded[match] for match in get_close_matches(word[:_LONGEST_WORD].lower(), folded, most, cutoff)]


def nearest(word: str, options: Collection[str], cutoff: float = 0.75) -> str | None:
    """The first of `near`, if there is one."""
    return next(iter(near(word, options, cutoff, 1)), None)
