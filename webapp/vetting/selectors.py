from collections import Counter
from typing import Any

from django.db.models import Count, F

from benchmark import vetting
from benchmark.vetting import Verdict
from webapp.competitions.models import Competition
from webapp.vetting.models import Draft, Regrade

MEDAL_ORDER = ("gold", "silver", "bronze", "")


def get_categories() -> list[str]:
    used = Competition.objects.exclude(category="").values_list("category", flat=True)
    return list(used.order_by("category").distinct())


def find_giveaways(draft: Draft) -> list[str]:
    """The names in the obfuscated description that reveal where the competition comes from."""
    return vetting.giveaways(
        draft.obfuscated_description,
        competition_id=draft.competition_id,
        title=draft.title,
        original=draft.description,
    )


def get_findings(draft: Draft) -> list[dict[str, Any]]:
    """The checks' findings, the most severe first, each with its override if it has one."""
    overrides = {each.check_name: each for each in draft.overrides.all()}
    order = [Verdict.FAILED, Verdict.WARNING, Verdict.UNCHECKED, Verdict.PASSED]
    findings = [each | {"override": overrides.get(each["check"])} for each in draft.findings]
    return sorted(findings, key=lambda finding: order.index(finding["verdict"]))


def get_blocking_failures(draft: Draft) -> list[dict[str, Any]]:
    """The failed checks that no one has overridden."""
    failed = (each for each in get_findings(draft) if each["verdict"] == Verdict.FAILED)
    return [each for each in failed if not each["override"]]


def regrade_summary(regrade: Regrade) -> dict[str, Any]:
    included = regrade.results.filter(left_out="")
    graded = included.filter(is_judged=True, run__is_disqualified=False)  # others have no medal
    moves = Counter(graded.values_list("old_medal", "medal"))
    left_out = regrade.results.exclude(left_out="").order_by("run__entry_id")
    moved = graded.exclude(medal=F("old_medal")).select_related("run__entry")
    return {
        "total": included.count(),
        "graded": included.filter(is_judged=True).count(),
        "won": sum(n for (old, new), n in moves.items() if new and not old),
        "lost": sum(n for (old, new), n in moves.items() if old and not new),
        "now_invalid": graded.filter(score=None, old_score__isnull=False).count(),
        "moves": [(old, [moves[old, new] for new in MEDAL_ORDER]) for old in MEDAL_ORDER],
        "moved": moved.annotate(old_version=F("run__version__number")),
        "left_out": left_out.values("run__entry_id", "run__entry__name", "left_out").annotate(
            runs=Count("pk")
        ),
    }
