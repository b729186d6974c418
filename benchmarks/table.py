from dataclasses import dataclass
from statistics import mean, median

HEADER = "| Work | Result | Target | Met |\n|---|---|---|---|"


@dataclass(frozen=True)
class Row:
    work: str
    value: float
    unit: str
    under: float | None = None
    at_least: float | None = None
    detail: str = ""

    def __str__(self) -> str:
        result = self._amount(self.value) + (f" ({self.detail})" if self.detail else "")
        target, met = "", None
        if self.under is not None:
            target, met = f"under {self._amount(self.under)}", self.value < self.under
        if self.at_least is not None:
            target, met = f"at least {self._amount(self.at_least)}", self.value >= self.at_least
        return f"| {self.work} | {result} | {target} | {'' if met is None else 'yes' if met else '**no**'} |"

    def _amount(self, value: float) -> str:
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return number + (self.unit if self.unit in ("x", "%") else f" {self.unit}")


def spread(work: str, seconds: list[float], under: float) -> Row:
    detail = f"mean {mean(seconds) * 1000:.0f}, slowest {max(seconds) * 1000:.0f}"
    return Row(f"{work}, median of {len(seconds)}", median(seconds) * 1000, "ms", under=under, detail=detail)
