import re
from collections import defaultdict

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.views.decorators.debug import sensitive_variables

from benchmark.sandbox.access import Access, Network
from benchmark.sandbox.usage import Usage
from webapp.accounts.models import User
from webapp.core.encryption import decrypt, encrypt
from webapp.entries.models import Agent, Entry
from webapp.providers.models import AllowedHost, OfferedModel, Provider, ProviderKey

MAX_KEY_CHARACTERS = 4000
KEY_PATTERN = re.compile(rf"[!-~]{{8,{MAX_KEY_CHARACTERS}}}")  # it goes into a header


@sensitive_variables("key")
def save_key(*, owner: User, provider: Provider, key: str) -> None:
    if not provider.needs_key:
        raise ValidationError({"key": f"{provider} needs no key."})
    if not KEY_PATTERN.fullmatch(key):
        rule = f"A key is 8 to {MAX_KEY_CHARACTERS:,} ASCII characters, without spaces."
        raise ValidationError({"key": rule})
    owner.provider_keys.update_or_create(provider=provider, defaults={"encrypted": encrypt(key)})


def remove_key(*, owner: User, provider: Provider) -> None:
    owner.provider_keys.filter(provider=provider).delete()


def usable_models(owner_id: int | None) -> QuerySet[OfferedModel]:
    keyed = ProviderKey.objects.filter(owner=owner_id).values("provider")
    is_open = Q(provider__needs_key=False) | Q(provider__in=keyed)
    return OfferedModel.objects.filter(is_open).select_related("provider")


def require_models(
    *, owner: User, agent: Agent, budget_usd: float | None, budget_tokens: int | None
) -> None:
    """Refuse at launch what would otherwise fail in every run, or run up an unbounded bill."""
    usable = {model.name: model for model in usable_models(owner.pk)}
    for alias, name in agent.model_aliases.items():
        if name in usable:
            continue
        model = OfferedModel.objects.filter(name=name).first()
        remedy = (
            f"Save your key for {model.provider} under Account, Model keys."
            if model
            else "This site does not list that model."
        )
        raise ValidationError({"agent": f"Its alias {alias} stands for {name}. {remedy}"})
    unpriced = [
        name for name, model in usable.items() if model.provider.needs_key and not model.price
    ]
    if unpriced and budget_usd is not None and budget_tokens is None:
        why = f"A budget in dollars cannot hold for {unpriced[0]}, which has no price."
        raise ValidationError({"budget_tokens": f"{why} Give one in tokens too."})


@sensitive_variables()
def get_entry_access(entry: Entry) -> Access:
    assert entry.track is not None
    assert entry.agent is not None
    network = Network(entry.track.network)
    if network == Network.OFFLINE:
        return Access()
    payer_id = entry.payer.pk if entry.payer else None
    stored = ProviderKey.objects.filter(owner=payer_id).values_list("provider", "encrypted")
    keys = {provider_id: decrypt(encrypted) for provider_id, encrypted in stored}
    routes = {
        model.name: model.route(keys.get(model.provider_id, ""))
        for model in usable_models(payer_id)
    }
    aliases = entry.agent.model_aliases
    routes |= {alias: routes[name] for alias, name in aliases.items() if name in routes}
    hosts = AllowedHost.objects.values_list("pattern", flat=True)
    return Access(
        network=network,
        routes=routes,
        budget_usd=entry.budget_usd,
        budget_tokens=entry.budget_tokens,
        allowed_hosts=tuple(hosts) if network == Network.ALLOWLIST else (),
    )


def get_usage_by_entry(payer: User) -> dict[Entry, Usage]:
    """Return the usage of each entry that they launched and that called a model, newest first."""
    usages: defaultdict[int, list[Usage]] = defaultdict(list)
    for entry_id, text in payer.entries.values_list("pk", "runs__attempts__usage_json").iterator():
        if text and (usage := Usage.from_json(text)).models:
            usages[entry_id].append(usage)
    entries = payer.entries.select_related("team")
    return {entry: Usage.spent_in(usages[entry.pk]) for entry in entries if entry.pk in usages}
