from django.db import connection

from tests.site import Site


def test_a_site_uses_the_suites_kind_of_database_and_a_copy_is_its_own(
    tmp_path, first_started_home
):
    site = Site(tmp_path / "home", copy_of=first_started_home)
    site.command("token", "newcomer")
    ask = "from django.db import connection; print(connection.vendor, User.objects.count())"
    (kind, users), (_, users_before) = (
        each.shell(ask).split()[-2:] for each in (site, Site(first_started_home))
    )
    assert kind == connection.vendor
    assert int(users) == int(users_before) + 1
