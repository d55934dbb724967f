from typing import Any

from django.core.management.base import BaseCommand

from webapp.boards.standings import refresh_standings
from webapp.entries.models import Entry


class Command(BaseCommand):
    help = "Recompute every entry's standings from its runs."

    def handle(self, *args: Any, **options: Any) -> None:
        entry_ids = list(Entry.objects.values_list("pk", flat=True))
        for entry_id in entry_ids:
            refresh_standings(entry_id)
        self.stdout.write(f"Rebuilt the standings of {len(entry_ids)} entries.")
