from typing import Any

from django.core.management.base import BaseCommand

from webapp.boards.standings import rebuild_standings
from webapp.entries.models import Entry


class Command(BaseCommand):
    help = "Recompute every entry's standings from its runs."

    def handle(self, *args: Any, **options: Any) -> None:
        count = rebuild_standings(Entry.objects.all())
        self.stdout.write(f"Rebuilt the standings of {count} entries.")
