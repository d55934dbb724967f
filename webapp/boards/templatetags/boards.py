"""A board's cells. There are hundreds on a page, and a template for each would double its cost."""

from collections.abc import Iterable

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from benchmark.medals import Medal
from benchmark.uncertainty import Interval
from webapp.boards.models import Standing

register = template.Library()


@register.simple_tag
def rate_cells(standing: Standing, keys: Iterable[str], decimals: int = 1) -> SafeString:
    cell = '<td class="number {}">{}<span class="error-bar">{}</span></td>'
    return format_html_join("", cell, (_cell(standing, key, decimals) for key in keys))


@register.simple_tag
def medal_bar(standing: Standing) -> SafeString:
    """Gold, silver and bronze stacked, over a whisker for the 95% interval."""
    shares = [f"{standing.rates[medal]['mean']:.1f}" for medal in Medal]
    low, high = standing.any_medal_low, standing.any_medal_high
    words = "Gold {}%, silver {}%, bronze {}%.".format(*shares)
    return format_html(
        '<span class="bar" role="img" aria-label="{0}" title="{0}">'
        '<i class="gold" style="width:{1}%"></i><i class="silver" style="width:{2}%"></i>'
        '<i class="bronze" style="width:{3}%"></i><b style="left:{4}%;width:{5}%"></b></span>',
        f"{words} Any medal, 95% interval: {low:.1f}% to {high:.1f}%.",
        *shares,
        f"{low:.1f}",
        f"{high - low:.1f}",
    )


@register.simple_tag
def difference_bar(difference: Interval, all_differences: Iterable[Interval]) -> SafeString:
    """On a scale that all the differences share, with zero in the middle."""
    reach = max(abs(end) for each in all_differences for end in each) or 1
    mean, low, high = (50 + 48 * value / reach for value in difference)
    return format_html(
        '<span class="forest" aria-hidden="true"><b style="left:{}%;width:{}%"></b>'
        '<i style="left:{}%"></i></span>',
        *(f"{value:.1f}" for value in (low, high - low, mean)),
    )


@register.filter
def signed(value: float) -> str:
    return f"{value:+.1f}".replace("-", "−") if round(value, 1) else "0.0"


def _cell(standing: Standing, key: str, decimals: int) -> tuple[str, str, str]:
    rate = standing.rates[key]
    error_bar = "" if rate["sem"] is None else f" ± {rate['sem']:.{decimals}f}"
    return "lead" * (key == "any_medal"), f"{rate['mean']:.{decimals}f}", error_bar
