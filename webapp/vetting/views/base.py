"""Kept for programs that import these names from here."""

from webapp.core.staff import PAGE_ROWS, form_for, is_asked, refusals_as_messages, staff_only

__all__ = ["PAGE_ROWS", "form_for", "is_asked", "refusals_as_messages", "staff_only"]
