"""How well and how fast the plagiarism check works.

python -m tests.perf.plagiarism [copies] [unrelated] [speed]
"""

import itertools
import os
import random
import statistics
import sys
import sysconfig
from functools import partial
from pathlib import Path

from benchmark.integrity import similarity
from benchmark.integrity.similarity import THRESHOLD, Comparison, union
from tests.benchmark.integrity import disguises
from tests.benchmark.integrity.disguises import PYTHON, SAMPLES, prints_of

PACKAGES = ("sklearn", "scipy", "pandas", "django", "celery", "docker", "sqlalchemy", "polars")
FILES_EACH = 12
TOKENS = range(300, 3000)
PILE_CHARACTERS = 2_000_000
RUNS, OTHER_ENTRIES, NOTEBOOKS = 5000, 500, 50


def processor_seconds():
    """With those of child processes that have ended."""
    return sum(os.times()[:4])


def package_files(package):
    root = Path(sysconfig.get_path("purelib"))
    paths = sorted((root / package).rglob("*.py"))
    random.Random(0).shuffle(paths)
    # `externals` holds other projects' code, some of it the same in two packages.
    wanted = (path for path in paths if not {"externals", "_external", "_lib"} & set(path.parts))
    return ((str(path.relative_to(root)), path.read_text()) for path in wanted)


def real_files():
    def fits(file):
        return (
            len(file[1]) < 40_000 and Comparison(prints_of(dict([file])), union([])).size in TOKENS
        )

    chosen = (itertools.islice(filter(fits, package_files(each)), FILES_EACH) for each in PACKAGES)
    return dict(itertools.chain(*chosen))


def pile_of(package):
    pile, characters = {}, 0
    for name, text in package_files(package):
        if len(text) < 200_000 and (characters := characters + len(text)) < PILE_CHARACTERS:
            pile[name] = text
    return pile


def report(title, pairs):
    shares, flagged = [], 0
    for comparison, theirs in pairs:
        share = comparison.share(theirs)
        flagged += bool(share and share.is_suspect)
        shares.append(share.value if share else 0)
    low, middle, high = min(shares), statistics.median(shares), max(shares)
    print(f"| {title} | {flagged} of {len(shares):,} | {low:.0%}, {middle:.0%}, {high:.0%} |")


def comparing(files):
    return Comparison(prints_of(files), union([]))


def measure_copies(title, originals):
    padding = [text for _, text in package_files("kombu") if 4000 < len(text) < 8000][:8]
    ways = {
        "renamed and reformatted": disguises.renamed,
        "as a notebook": disguises.as_notebook,
        "functions reordered": disguises.reordered,
        "split over four files": disguises.split,
        "reordered, split and buried": partial(disguises.buried, padding=padding),
        "a printout after each statement": partial(
            disguises.interleaved, statement="print(step)", every=1
        ),
        "dead code after every fifth statement": partial(
            disguises.interleaved, statement="unused = 0", every=5
        ),
        "dead code after each statement": partial(
            disguises.interleaved, statement="unused = 0", every=1
        ),
    }
    prints = {name: prints_of({name: text}) for name, text in originals.items()}
    for way, disguise in ways.items():
        pairs = ((comparing(disguise(text)), prints[name]) for name, text in originals.items())
        report(f"{title}, {way}", pairs)


def measure_unrelated(real):
    def pairs(files, is_wanted=lambda *_: True):
        prints = {name: prints_of({name: text}) for name, text in files.items()}
        ready = {name: Comparison(each, union([])) for name, each in prints.items()}
        names = itertools.combinations(files, 2)
        return [(ready[one], prints[other]) for one, other in names if is_wanted(one, other)]

    def apart(one, other):
        return Path(one).parts[0] != Path(other).parts[0]

    pile = pile_of("sklearn")
    started = processor_seconds()
    padded = comparing(pile)
    seconds = processor_seconds() - started
    print(f"The pile: {len(pile)} files, {padded.size:,} tokens, read in {seconds:.1f} s")
    others = {**PYTHON, **{name: text for name, text in real.items() if apart(name, "sklearn")}}
    sets = {
        "Independent solutions": pairs(SAMPLES, lambda a, b: Path(a).suffix == Path(b).suffix),
        "Files of different packages": pairs(real, apart),
        "Files of one package": pairs(real, lambda one, other: not apart(one, other)),
        "A file against the pile": [(padded, prints_of({n: text})) for n, text in others.items()],
    }
    for title, chosen in sets.items():
        report(title, chosen)
    floor, similarity.MIN_TOKENS = similarity.MIN_TOKENS, 1
    for title, chosen in sets.items():
        report(f"{title}, without the minimum size", chosen)
    similarity.MIN_TOKENS = floor


def measure_speed(real):
    """Every run ships one scaffold, which is the slow case: generic code has to be looked up."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    import django

    django.setup()
    from django.core.management import call_command
    from django.utils import timezone

    from tests.webapp.plagiarism.runs import run_with
    from webapp.accounts.models import User
    from webapp.competitions.catalog import load_catalog
    from webapp.competitions.models import CompetitionVersion
    from webapp.entries.models import Entry, Run
    from webapp.review.plagiarism import detector, references
    from webapp.review.plagiarism.models import RunCode

    call_command("migrate", verbosity=0)
    load_catalog()
    here, elsewhere = CompetitionVersion.objects.filter(number=1)[:2]
    (_, scaffold), *files = real.items()
    codes = [prints_of({"scaffold.py": scaffold, **dict(files[n : n + 2])}) for n in range(40)]
    users = User.objects.bulk_create(User(username=f"entrant-{n}") for n in range(RUNS))
    entries = Entry.objects.bulk_create(Entry(owner=each, provenance="uploaded") for each in users)
    places = [(each, here) for each in entries] + [(e, elsewhere) for e in entries[:OTHER_ENTRIES]]
    runs = Run.objects.bulk_create(Run(entry=entry, version=at, seed=0) for entry, at in places)
    RunCode.objects.bulk_create(
        RunCode(run=run, written_at=timezone.now(), names=code.names, marks=code.marks.tobytes())
        for run, code in zip(runs, itertools.cycle(codes))
    )
    offered = [
        references.ReferenceFile(name, name, text.encode()) for name, text in files[-NOTEBOOKS:]
    ]
    references.add_references(user=users[0], competition=here.competition, offered=offered)
    newcomer = User.objects.create(username="newcomer")
    run = run_with(newcomer, here, {"code/scaffold.py": scaffold, **PYTHON})
    tokens = statistics.mean(Comparison(each, union([])).size for each in codes)
    size = statistics.mean(each.marks.nbytes for each in codes)
    print(f"A stored run: {tokens:,.0f} tokens, {size / 1024:.0f} KiB")
    for title in ("The first check", "A further check"):
        started = processor_seconds()
        verdict = detector.check(run)
        print(f"{title}: {processor_seconds() - started:.1f} s. {verdict.note}")


def main():
    real = real_files()
    print(f"| Case | Above {THRESHOLD:.0%} | Lowest, median and highest share |\n|---|---|---|")
    parts = sys.argv[1:] or ["copies", "unrelated", "speed"]
    if "copies" in parts:
        measure_copies("Solutions", PYTHON)
        measure_copies("Package files", real)
    if "unrelated" in parts:
        measure_unrelated(real)
    if "speed" in parts:
        measure_speed(real)


if __name__ == "__main__":
    main()
