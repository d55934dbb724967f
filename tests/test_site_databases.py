from django.db import connection

from tests.site import Site


def test_a_site_uses_the_suites_kind_of_database_and_a_copy_is_its_own(tmp_path):
    original = Site(tmp_path / "original")
    original.command("token", "first")
    site = Site(tmp_path / "home", copy_of=original.home)
    site.command("token", "newcomer")
    ask = "from django.db import connection; print(connection.vendor, User.objects.count())"
    (kind, users), (_, users_before) = (each.shell(ask).split()[-2:] for each in (site, original))
    assert kind == connection.vendor
    assert int(users) == int(users_before) + 1
