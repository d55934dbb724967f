"""The providers that every site lists from the start, so that saving a key is all that it takes."""

from urllib.parse import urlsplit

from django.db import transaction

from benchmark.sandbox.access import Api, Platform
from webapp.providers.models import LoadedProvider, Provider

# OpenRouter's other publishers include search engines, routers and private endpoints.
MAKERS = "anthropic deepseek google meta-llama minimax mistralai moonshotai openai qwen x-ai z-ai"
GEMINI_MODELS = "gemini-* gemma-*"
PROVIDERS = {
    "openai": {
        "title": "OpenAI",
        "api": Api.OPENAI,
        "base_url": "https://api.openai.com/v1",
        "model_patterns": "gpt-* o1* o3* o4* codex-* text-embedding-*",
    },
    "anthropic": {
        "title": "Anthropic",
        "api": Api.ANTHROPIC,
        "base_url": "https://api.anthropic.com",
        "model_patterns": "claude-*",
    },
    "gemini": {
        "title": "Google Gemini",
        "api": Api.GEMINI,
        "base_url": "https://generativelanguage.googleapis.com",
        "model_patterns": GEMINI_MODELS,
    },
    "vertex": {
        "title": "Vertex AI",
        "api": Api.GEMINI,
        "platform": Platform.VERTEX,
        "base_url": "https://aiplatform.googleapis.com",
        "model_patterns": GEMINI_MODELS,
    },
    "openrouter": {
        "title": "OpenRouter",
        "api": Api.OPENAI,
        "base_url": "https://openrouter.ai/api/v1",
        "model_patterns": " ".join(f"{maker}/*" for maker in MAKERS.split()),
    },
    "deepseek": {
        "title": "DeepSeek",
        "api": Api.OPENAI,
        "base_url": "https://api.deepseek.com/v1",
        "model_patterns": "deepseek-*",
    },
    "mistral": {
        "title": "Mistral",
        "api": Api.OPENAI,
        "base_url": "https://api.mistral.ai/v1",
        "model_patterns": "mistral-* ministral-* magistral-* codestral-* devstral-*",
    },
    "xai": {
        "title": "xAI",
        "api": Api.OPENAI,
        "base_url": "https://api.x.ai/v1",
        "model_patterns": "grok-*",
    },
}


@transaction.atomic
def load_providers() -> None:
    """Add each once. One that the operator has already listed, changed or deleted stays so."""
    loaded = set(LoadedProvider.objects.values_list("pk", flat=True))
    listed = {(each.api, urlsplit(each.base_url).hostname) for each in Provider.objects.all()}
    for provider_id, fields in PROVIDERS.items():
        if provider_id in loaded:
            continue
        LoadedProvider.objects.create(id=provider_id)
        if (fields["api"], urlsplit(fields["base_url"]).hostname) not in listed:
            Provider.objects.get_or_create(id=provider_id, defaults=fields)
