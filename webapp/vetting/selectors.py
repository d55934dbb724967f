from collections import Counter
from typing import Any

from django.db.models import Count, F

from benchmark import vetting
from webapp.competitions.models import Competition
from webapp.vetting.models import Draft, Regrade

MEDAL_ORDER = ("gold", "silver", "bronze", "")


def categories() -> list[str]:
    used = Competition.objects.exclude(category="").values_list("category", flat=True)
    return list(used.order_by("category").distinct())


def giveaways_in(draft: Draft) -> list[str]:
    """The names in its obfuscated description that tell where it comes from."""
    return vetting.giveaways(
        draft.obfuscated_description,
        competition_id=draft.competition_id,
        title=draft.title,
        original=draft.description,
    )


def regrade_summary(regrade: Regrade) -> dict[str, Any]:
    carried = regrade.results.filter(left_out="")
    judged = carried.filter(is_judged=True, run__is_disqualified=False)  # others have no medal
    moves = Counter(judged.values_list("old_medal", "medal"))
    left_out = regrade.results.exclude(left_out="").order_by("run__entry_id")
    moved = judged.exclude(medal=F("old_medal")).select_related("run__entry")
    return {
        "total": carried.count(),
        "judged": carried.filter(is_judged=True).count(),
        "won": sum(n for (old, new), n in moves.items() if new and not old),
        "lost": sum(n for (old, new), n in moves.items() if old and not new),
        "now_invalid": judged.filter(score=None, old_score__isnull=False).count(),
        "moves": [(old, [moves[old, new] for new in MEDAL_ORDER]) for old in MEDAL_ORDER],
        "moved": moved.annotate(old_version=F("run__version__number")),
        "left_out": left_out.values("run__entry_id", "run__entry__name", "left_out").annotate(
            runs=Count("pk")
        ),
    }
