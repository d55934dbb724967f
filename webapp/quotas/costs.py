"""Amounts of GPU or CPU time. They are counted in whole seconds, and shown in hours."""

from dataclasses import dataclass, field

from django.db import models

HOUR_S = 3600


class Unit(models.TextChoices):
    GPU = "gpu", "GPU-hours"
    CPU = "cpu", "CPU-hours"


@dataclass(frozen=True)
class Cost:
    """Shown to a hundredth of an hour, and rounded so that too little never reads as enough."""

    unit: Unit
    seconds: int
    is_credit: bool = field(default=False, compare=False)  # so it is rounded down

    def __str__(self) -> str:
        name = self.unit.label
        return f"{self.number} {name.removesuffix('s') if self.number == '1' else name}"

    def __bool__(self) -> bool:
        return self.seconds != 0

    @property
    def hours(self) -> float:
        return self.seconds / HOUR_S

    @property
    def number(self) -> str:
        hundredths, rest = divmod(self.seconds * 100, HOUR_S)
        if rest and not self.is_credit:
            hundredths += 1
        return f"{hundredths / 100:,.2f}".rstrip("0").rstrip(".")
