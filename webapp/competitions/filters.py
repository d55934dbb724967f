from django.db.models import Q, QuerySet

from webapp.competitions.models import Competition, Complexity
from webapp.competitions.selectors import search_versions
from webapp.core.filters import AnyOf, ListFilter, Search, Sort, Switch, Text, where

Competitions = QuerySet[Competition]


class CompetitionFilter(ListFilter):
    suite = Text(method="in_suite", help_text="A suite's id.")
    category = Text(lookup_expr="iexact", help_text="A category, in any case.")
    complexity = AnyOf(Complexity.values)
    open = Switch(method="is_open", help_text="Whether it takes uploads and runs.")
    search = Text(
        method="has_words",
        help_text="Words, each in its id, title, category, complexity, metric or known issue.",
    )
    sort = Sort({"id": "pk", "title": "title", "size_gb": "size_gb"}, default="id")

    def in_suite(self, competitions: Competitions, name: str, suite: str) -> Competitions:
        return competitions.filter(versions__suites=suite).distinct()

    def is_open(self, competitions: Competitions, name: str, value: bool) -> Competitions:
        ids = [each.competition_id for each in search_versions("") if each.is_open]
        return where(competitions, Q(pk__in=ids), value)

    def has_words(self, competitions: Competitions, name: str, words: str) -> Competitions:
        return competitions.filter(pk__in=[each.competition_id for each in search_versions(words)])


class SuiteFilter(ListFilter):
    competition = Text(
        "versions__competition_id", distinct=True, help_text="An id: the suites that have it."
    )
    search = Search("id", "title", help_text="Words, each in its id or title.")
