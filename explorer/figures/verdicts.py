"""A verdict as HTML that needs no script and no live kernel."""

from html import escape

from explorer.course.verdict import Verdict


def verdict_html(verdict: Verdict) -> str:
    return f'<div class="te-verdict tex2jax_ignore mathjax_ignore">{escape(repr(verdict))}</div>'
