"""The answers, and how they read in a terminal and in a notebook."""

import textwrap
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, NamedTuple

Interaction = Literal["free", "restricted", "forbidden", "undetermined"]
Bounds = tuple[float | None, float | None]
MAX_SHOWN_PROBLEMS = 5


class Line(NamedTuple):
    """One statement, as plain text and as Markdown with LaTeX."""

    text: str
    markdown: str


@dataclass(frozen=True, repr=False)
class PairVerdict:
    """Which edges between two families leave a joint distribution. Falsy only if none does."""

    families: tuple[str, str]
    interaction: Interaction
    headline: Line
    reasoning: tuple[Line, ...]
    rule: Line | None = None
    """What the weight and the intercepts must satisfy, unless the pair is free."""
    remedy: str | None = None
    theorem_applies: bool | None = None
    """Whether Theorem 3 covers the pair. The next three fields are None where it does not."""
    condition_a: bool | None = None
    condition_b: bool | None = None
    exponents: tuple[float, float] | None = None
    """For each family, the infimum of the α with |C(x)| = O(|x|^α)."""
    bounds: tuple[tuple[Bounds, ...], ...] = ()
    """By statistic of each family: the least and greatest weight that the tails allow, if any."""
    critical_intercept: float | None = None
    """With the weight on its bound, the intercept of the heavier-tailed node must be below this."""

    @property
    def constraint(self) -> str | None:
        return self.rule.text if self.rule else None

    def __bool__(self) -> bool:
        return self.interaction != "forbidden"

    def __repr__(self) -> str:
        lines = [self.headline.text]
        lines += [_wrap_text(f"Constraint: {self.constraint}")] if self.rule else []
        lines += [_wrap_text(f"- {step.text}") for step in self.reasoning]
        lines += [_wrap_text(f"Remedy: {self.remedy}")] if self.remedy else []
        return "\n".join(lines)

    def _repr_markdown_(self) -> str:
        parts = [f"**{self.headline.markdown}**"]
        parts += [f"Constraint: {self.rule.markdown}"] if self.rule else []
        parts += ["\n".join(f"- {step.markdown}" for step in self.reasoning)]
        parts += [f"Remedy: {self.remedy}"] if self.remedy else []
        return "\n\n".join(parts)


class InfiniteMassCause(NamedTuple):
    """One reason why a model's mass is infinite, or why that cannot be decided."""

    message: str
    nodes: tuple[Hashable, ...]
    edge: tuple[Hashable, Hashable] | None = None
    decisive: bool = True


@dataclass(frozen=True, repr=False)
class ModelVerdict:
    """Whether a model has a joint distribution. Falsy only if it is known to have none."""

    problems: tuple[InfiniteMassCause, ...] = ()

    @property
    def normalizable(self) -> bool | None:
        """True, False, or None if undetermined."""
        if not self.problems:
            return True
        return False if any(problem.decisive for problem in self.problems) else None

    @property
    def nodes(self) -> tuple[Hashable, ...]:
        """The offending nodes."""
        return tuple(dict.fromkeys(node for problem in self.problems for node in problem.nodes))

    @property
    def edges(self) -> tuple[tuple[Hashable, Hashable], ...]:
        """The edges that offend by themselves."""
        return tuple(dict.fromkeys(problem.edge for problem in self.problems if problem.edge))

    @property
    def headline(self) -> str:
        return {
            True: "The model is normalizable: its conditionals form a joint distribution.",
            False: "The model is not normalizable: it has no joint distribution.",
            None: "Whether the model is normalizable is undetermined.",
        }[self.normalizable]

    @property
    def reason(self) -> str:
        """The verdict and its first cause, on one line."""
        return " ".join([self.headline, *self._list_messages(1)])

    def __bool__(self) -> bool:
        return self.normalizable is not False

    def __repr__(self) -> str:
        causes = [_wrap_text(f"- {message}") for message in self._list_messages(MAX_SHOWN_PROBLEMS)]
        return "\n".join([self.headline, *causes])

    def _list_messages(self, max_count: int) -> list[str]:
        rest = len(self.problems) - max_count
        more = [f"{rest:,} more in check_normalizable().problems."] if rest > 0 else []
        return [problem.message for problem in self.problems[:max_count]] + more


def _wrap_text(text: str) -> str:
    return textwrap.fill(text, 100, subsequent_indent="  ", break_on_hyphens=False)
