"""Every route, and what it answers to each role.

The entry, its agent and its runs belong to a team of the owner and the teammate. A POST is sent
without a body, so 400, or 200 with a form, means that the sender was let in.
"""

ROLES = ("anonymous", "stranger", "owner", "teammate", "reviewer", "operator")
IN = "sign in"  # a redirect to a sign-in page


def everyone(status=200):
    return (status,) * 6


def users(status=200, anonymous=IN):
    return (anonymous, *(status,) * 5)


def owner(status=200, anonymous=IN, others=404):
    return (anonymous, others, status, others, others, others)


def team(status=200, anonymous=IN, others=403):
    return (anonymous, others, status, status, others, others)


def managers(status=200, anonymous=IN, others=403):
    return (anonymous, others, status, status, others, status)


def insiders(status=200, anonymous=IN, others=403):
    return (anonymous, others, *(status,) * 4)


def reviewers(status=200, anonymous=IN):
    return (anonymous, 403, 403, 403, status, status)


def operators(status=200, anonymous=IN):
    return (anonymous, 403, 403, 403, 403, status)


UNLISTED = insiders(anonymous=404, others=404)

PAGES = {
    "GET /": everyone(),
    "GET /healthz": everyone(),
    "GET /readyz": everyone(),
    "GET /metrics": operators(anonymous=401),
    "GET /scoring/": everyone(),
    "GET /queue/": everyone(),
    "GET /mirror/": users(),
    "GET /moderation/": everyone(),
    "GET /suites/fruit/": everyone(),
    "GET /suites/fruit/charts/": everyone(),
    "GET /suites/fruit/charts/?entry={entry}&entry={private}&entry={sealed}": everyone(),
    "GET /suites/fruit/compare/?entry={entry}&entry={private}&entry={sealed}": everyone(),
    "GET /competitions/": everyone(),
    "GET /competitions/apples/": everyone(),
    "GET /competitions/apples/data.tar": everyone(),
    "GET /competitions/apples/data/sample.csv": everyone(),
    "GET /competitions/apples/data/answers.csv": everyone(404),
    "GET /proposals/": users(),
    # Entering
    "GET /submit/": users(),
    "GET /check/": users(),
    "GET /check/{check}/": owner(),
    "GET /archives/new/": users(),
    "GET /archives/{archive}/": owner(),
    "GET /reports/new/": operators(),
    "GET /agents/new/": users(),
    "GET /agents/{agent}/": managers(others=404),
    "POST /agents/{agent}/cost/": managers(others=404),
    "POST /agents/{agent}/remove-image/": (IN, 404, 302, 403, 404, 302),
    "GET /agents/{agent}/reuse/": owner(),
    "POST /uploads/{upload}/discard/": users(302),  # it discards only the sender's own
    # Entries
    "GET /entries/mine/": users(),
    "GET /entries/{entry}/": everyone(),
    "GET /entries/{sealed}/": everyone(),
    "GET /entries/{hidden}/": everyone(),  # outsiders get its history alone
    "GET /entries/{private}/": UNLISTED,
    "GET /entries/{entry}/badge.svg": everyone(),
    "GET /entries/{private}/badge.svg": everyone(404),
    "GET /entries/{entry}/report.json": everyone(),
    "GET /entries/{private}/report.json": UNLISTED,
    "GET /entries/{entry}/contamination/": everyone(),
    "GET /entries/{private}/contamination/": UNLISTED,
    "POST /entries/{sealed}/cancel/": managers(302),
    "POST /entries/{private}/cancel/": (IN, 404, 302, 302, 403, 302),
    "GET /entries/{entry}/disclosures/": team(),
    "POST /entries/{private}/publish/": (IN, 404, 302, 302, 403, 403),
    "GET /entries/{hidden}/reply/": (IN, 404, 200, 200, 403, 403),
    "GET /entries/{entry}/hide/": reviewers(),
    "GET /entries/{hidden}/restore/": reviewers(),
    # Runs
    "GET /runs/{run}/": everyone(),
    "GET /runs/{refused_run}/": everyone(),
    "GET /runs/{refused_run}/submission/": insiders(),
    "GET /runs/{private_run}/": UNLISTED,
    "GET /runs/{hidden_run}/": UNLISTED,
    "GET /runs/{run}/load/": everyone(),
    "GET /runs/{private_run}/load/": UNLISTED,
    "GET /runs/{run}/fetches/": insiders(),
    "GET /runs/{run}/log/": insiders(),
    "GET /runs/{private_run}/log/": insiders(others=404),  # though it shares its logs
    "GET /runs/{run}/submission/": insiders(),
    "GET /runs/{sealed_run}/submission/": users(403),
    "GET /runs/{run}/files/": insiders(),
    "GET /runs/{run}/files/browse/": insiders(),
    "GET /runs/{run}/files/browse/?name=code/a.py": insiders(),
    "GET /runs/{run}/files/browse/?name=code/a.py&download": insiders(),
    "GET /runs/{run}/transcript/": insiders(),
    "GET /runs/{run}/transcript/browse/": insiders(),
    "POST /runs/{waiting_run}/cancel/": managers(302),
    "POST /runs/{run}/retry/": operators(302),
    "GET /runs/{run}/disqualify/": reviewers(),
    "GET /runs/{run}/reinstate/": reviewers(),
    "POST /runs/{run}/check-again/": reviewers(302),
    # Accounts and teams
    "GET /account/": users(),
    "GET /account/quotas/": users(),
    "GET /account/password/": users(),
    "GET /account/keys/": users(),
    "POST /account/keys/models/": users(302),
    "POST /account/notices/": users(302),
    "POST /account/tokens/{token}/revoke/": owner(302),
    "GET /account/sign-in/": everyone(),
    "POST /account/sign-out/": everyone(302),
    "GET /account/sign-up/": users(302, anonymous=200),
    "GET /account/email/": users(),
    "GET /account/email/sent/": everyone(),
    "GET /account/email/confirm/wrong/": everyone(),
    "GET /account/reset/": everyone(),
    "GET /account/reset/sent/": everyone(),
    "GET /account/reset/done/": everyone(),
    "GET /account/reset/1-wrong/": everyone(),
    "GET /account/github/": everyone(404),  # none of these exists until GitHub is set up
    "GET /account/github/callback/": everyone(404),
    "GET /account/github/cancelled/": everyone(404),
    "GET /account/github/sign-in/": everyone(404),
    "GET /account/github/sign-up/": everyone(404),
    "GET /teams/": users(),
    "GET /teams/{team}/": everyone(),
    "POST /teams/{team}/invite/": owner(others=403),  # the team's admin
    "POST /teams/{team}/members/{teammate}/": owner(400, others=403),
    "POST /teams/{team}/membership/": users(400),
    # Review
    "GET /staff/flags/": reviewers(),
    "GET /staff/flags/unchecked/": reviewers(),
    "GET /staff/flags/{flag}/": reviewers(),
    "GET /staff/flags/{flag}/side-by-side/": reviewers(),
    "GET /staff/references/": reviewers(),
    "GET /staff/references/apples/": reviewers(),
    "GET /staff/boilerplate/": reviewers(),
    # Operating
    "GET /staff/": operators(),
    "GET /staff/audit/": operators(),
    "GET /staff/people/": operators(),
    "POST /staff/people/{teammate}/": operators(400),
    "GET /staff/grants/": operators(),
    "GET /staff/candidates/": operators(),
    "POST /staff/candidates/plums/restore/": operators(302),
    "GET /staff/competitions/": operators(),
    "GET /staff/competitions/apples/": operators(),
    "GET /staff/drafts/new/": operators(),
    "GET /staff/drafts/{draft}/": operators(302),
    "GET /staff/drafts/{draft}/facts/": operators(),
    "GET /staff/drafts/{draft}/data/": operators(),
    "GET /staff/drafts/{draft}/recipe/": operators(),
    "GET /staff/drafts/{draft}/grader/": operators(),
    "GET /staff/drafts/{draft}/field/": operators(),
    "GET /staff/drafts/{draft}/description/": operators(),
    "GET /staff/drafts/{draft}/checks/": operators(),
    "GET /staff/drafts/{draft}/review/": operators(),
    "GET /staff/jobs/{job}/": operators(),
    "POST /staff/jobs/{job}/cancel/": operators(302),
    "GET /staff/regrades/{regrade}/": operators(),
    "GET /staff/setup/": operators(),
    "GET /staff/setup.yaml": operators(),
    "GET /staff/setup/mirror/": operators(),
    "GET /staff/setup/tracks/local/": operators(),
    "GET /staff/data/": operators(),
    "POST /staff/data/": operators(),
    "POST /staff/data/stop/": operators(302),
    "GET /staff/suites/": operators(),
    "GET /staff/suites/new/": operators(),
    "POST /staff/suites/fruit/remove/": operators(302),
    "POST /staff/versions/{version}/draft/": operators(302),
    "POST /staff/versions/{version}/regrade/": operators(302),
}

API = {
    "GET ": everyone(),
    "GET docs/": everyone(),
    "GET schema/": everyone(),
    "GET me/": users(anonymous=401),
    "GET teams/": users(anonymous=401),
    "PATCH me/": users(anonymous=401),
    "POST teams/": users(400, anonymous=401),
    "GET teams/{team}/": everyone(),
    "POST teams/{team}/invite/": owner(400, anonymous=401, others=403),
    "POST teams/{team}/withdraw/": owner(400, anonymous=401, others=403),
    "POST teams/{team}/remove/": owner(400, anonymous=401, others=403),
    "POST teams/{team}/make-admin/": owner(400, anonymous=401, others=403),
    "POST teams/{team}/accept/": users(400, anonymous=401),
    "POST teams/{team}/decline/": users(400, anonymous=401),
    "POST teams/{team}/leave/": (401, 403, 400, 204, 403, 403),
    "GET invitations/": users(anonymous=401),
    "GET tokens/": users(anonymous=401),
    "POST tokens/": users(400, anonymous=401),
    "DELETE tokens/{token}/": owner(204, anonymous=401),
    "GET proposals/": users(anonymous=401),
    "POST proposals/": users(400, anonymous=401),
    "GET grants/": users(anonymous=401),
    "GET quotas/": users(anonymous=401),
    "GET tracks/": everyone(),
    "GET workers/": everyone(),
    "GET queue/": everyone(),
    "GET queue/running/": everyone(),
    "GET moderation/": everyone(),
    "GET suites/": everyone(),
    "GET suites/fruit/": everyone(),
    "GET suites/fruit/leaderboard/": everyone(),
    "GET suites/fruit/leaderboard/?sort=gold": everyone(),
    "GET suites/fruit/compare/?entry={entry}&entry={entry}": everyone(),
    "GET suites/fruit/compare/?entry={entry}&entry={private}": everyone(400),
    "GET suites/fruit/compare/?entry={entry}&entry={sealed}": everyone(400),
    "GET suites/fruit/by-competition/?entry={entry}": everyone(),
    "GET suites/fruit/by-competition/?entry={sealed}": everyone(400),
    "GET suites/fruit/by-category/?entry={entry}": everyone(),
    "GET suites/fruit/by-category/?entry={sealed}": everyone(400),
    "GET competitions/": everyone(),
    "GET competitions/apples/": everyone(),
    "GET competitions/apples/data/": everyone(),
    "GET competitions/pears/data/": everyone(404),
    "GET competitions/apples/data/sample.csv": everyone(),
    "GET competitions/apples/data/answers.csv": everyone(404),
    "GET competitions/apples/leaderboard/": everyone(),
    "GET competitions/apples/field/": everyone(),
    "GET competitions/apples/versions/1/": everyone(),
    "GET mirror/": users(anonymous=401),
    "GET allowed-hosts/": users(anonymous=401),
    "GET providers/": users(anonymous=401),
    "PUT providers/models/key/": users(400, anonymous=401),
    "DELETE providers/models/key/": users(204, anonymous=401),
    # Entering
    "POST submissions/": users(400, anonymous=401),
    "POST format-checks/": users(400, anonymous=401),
    "GET format-checks/{check}/": owner(anonymous=401),
    "GET format-checks/": users(anonymous=401),
    "GET archives/": users(anonymous=401),
    "POST archives/": users(400, anonymous=401),
    "GET archives/{archive}/": owner(anonymous=401),
    "POST reports/": operators(400, anonymous=401),
    "GET uploads/": users(anonymous=401),
    "POST uploads/": users(400, anonymous=401),
    "GET uploads/{upload}/": owner(anonymous=401),
    "PATCH uploads/{upload}/": owner(400, anonymous=401),
    "DELETE uploads/{upload}/": owner(204, anonymous=401),
    "GET agents/": users(anonymous=401),
    "POST agents/": users(400, anonymous=401),
    "POST agents/check-settings/": users(anonymous=401),
    "POST agents/{agent}/remove-image/": (401, 404, 400, 403, 404, 400),
    "GET agents/{agent}/": managers(anonymous=401, others=404),
    # Entries
    "GET entries/": everyone(),
    "POST entries/": users(400, anonymous=401),
    "GET entries/{entry}/": everyone(),
    "GET entries/{private}/": UNLISTED,
    "GET entries/{hidden}/": UNLISTED,
    "PATCH entries/{entry}/": team(anonymous=401),
    "POST entries/{private}/publish/": (401, 404, 200, 200, 403, 403),
    "POST entries/{sealed}/cancel/": managers(anonymous=401),
    "POST entries/{private}/cancel/": (401, 404, 200, 200, 403, 200),
    "GET entries/?mine=true": users(anonymous=401),
    "GET entries/?private=true&suite=fruit&competition=apples&search=canary": everyone(),
    "GET entries/{entry}/pass-at-k/": everyone(),
    "GET entries/{entry}/pass-at-k/?suite=fruit": everyone(),
    "GET entries/{private}/pass-at-k/": UNLISTED,
    "POST entries/estimate/": users(400, anonymous=401),
    "GET entries/{entry}/standings/": everyone(),
    "GET entries/{private}/standings/": UNLISTED,
    "GET entries/{entry}/results/": everyone(),
    "GET entries/{private}/results/": UNLISTED,
    "GET entries/{entry}/timeline/": everyone(),
    "GET entries/{private}/timeline/": UNLISTED,
    "GET entries/{entry}/report/": everyone(),
    "GET entries/{private}/report/": UNLISTED,
    "GET entries/{entry}/contamination/": everyone(),
    "GET entries/{private}/contamination/": UNLISTED,
    "GET entries/{entry}/history/": everyone(),
    "GET entries/{hidden}/history/": everyone(),
    "GET entries/{private}/history/": UNLISTED,
    "POST entries/{entry}/replies/": team(400, anonymous=401),
    # Runs
    "GET runs/": everyone(),
    "GET runs/?entry={entry}": everyone(),
    "GET runs/?medal=gold&sort=-ended_at": everyone(),
    "GET runs/{run}/submission/": insiders(anonymous=401),
    "GET runs/{sealed_run}/submission/": users(403, anonymous=401),
    "GET runs/{run}/": everyone(),
    "GET runs/{refused_run}/": everyone(),
    "GET runs/{private_run}/": UNLISTED,
    "GET runs/99999999999999999999999/": everyone(404),
    "GET runs/{run}/attempts/": everyone(),
    "GET runs/{private_run}/attempts/": UNLISTED,
    "GET runs/{run}/log/": insiders(anonymous=401),
    "GET runs/{private_run}/log/": UNLISTED,
    "GET runs/{run}/files/": insiders(anonymous=401),
    "GET runs/{run}/files/list/": insiders(anonymous=401),
    "GET runs/{run}/files/content/?name=code/a.py": insiders(anonymous=401),
    "GET runs/{run}/fetches/": insiders(anonymous=401),
    "GET runs/{private_run}/fetches/": UNLISTED,
    "GET runs/{run}/calls/": insiders(anonymous=401),
    "GET runs/{run}/samples/": everyone(),
    "GET runs/{private_run}/samples/": UNLISTED,
    "GET runs/{run}/snapshots/": everyone(),
    "GET runs/{private_run}/snapshots/": UNLISTED,
    "GET runs/{run}/transcript/": insiders(anonymous=401),
    "POST runs/{waiting_run}/cancel/": managers(anonymous=401),
    "GET runs/{run}/checks/": reviewers(anonymous=401),
    "GET flags/": reviewers(anonymous=401),
    "POST flags/decisions/": reviewers(400, anonymous=401),
}

TABLE = PAGES | {row.replace(" ", " /api/v1/"): statuses for row, statuses in API.items()}
