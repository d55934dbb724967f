"""A competition's address on Kaggle, as people type it. A refusal is a `ValidationError`."""

from django.core.exceptions import ValidationError

from benchmark import kaggle


def slug_in(address: str) -> str:
    try:
        return kaggle.slug_of(address)
    except kaggle.KaggleError as error:
        raise ValidationError({"address": str(error)}) from None


def slug_to_fetch(address: str) -> str:
    if obstacle := kaggle.unavailable():
        raise ValidationError(obstacle)
    return slug_in(address)
