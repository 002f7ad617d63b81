"""The exponential families. A module in this directory that subclasses `Family` adds one."""

import pkgutil
from dataclasses import fields
from importlib import import_module
from typing import Any

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.families.base import REGISTRY, Distribution, Family

__all__ = ["REGISTRY", "Distribution", "Family", "family"]

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def family(name: str | Family, **options: Any) -> Family:
    """Look a family up by name, as in `family("gamma", shape=2)`.

    Options may also be written in the name, as `"gamma(shape=2)"`, `"gamma(2)"` or
    `"ordinal(order=never<sometimes<often)"`. An option that is left out is estimated from the data.
    """
    if isinstance(name, Family):
        return family(name.name, **name.options | options)
    bare, _, written = str(name).strip().removesuffix(")").partition("(")
    if (kind := REGISTRY.get(bare.strip().lower())) is None:
        raise InputError(f"There is no family {name!r}. {suggest_name(bare, sorted(REGISTRY))}")
    known = [field.name for field in fields(kind)]
    if written.partition("=")[0].strip() == "order":
        options["order"] = written.partition("=")[2]
    elif written.strip():
        option, _, value = written.rpartition("=")
        try:
            options[option.strip() or next(iter(known), value)] = float(value)
        except ValueError:
            raise InputError(f"In {name!r}, {value!r} must be one number.") from None
    for option in options.keys() - set(known):
        remedy = suggest_name(option, known) if known else "It takes none."
        raise InputError(f"The family {kind.name} has no option {option!r}. {remedy}")
    return kind(**options)
