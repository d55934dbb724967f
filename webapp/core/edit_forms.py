import hashlib
from typing import Any

from django import forms


class EditForm(forms.Form):
    """Gives only the fields that its user changed, so that another's edits meanwhile stay."""

    seen = forms.CharField(widget=forms.HiddenInput, required=False, max_length=1000)

    def show(self, row: object) -> None:
        self._names = [name for name in self.fields if name != "seen"]
        values = {name: getattr(row, name) for name in self._names}
        self._current = [self._fingerprint(name, values[name]) for name in self._names]
        self.initial = {**values, "seen": " ".join(self._current)}

    def edits(self) -> dict[str, Any]:
        """Refuses once, keeping what was typed, if both changed the same field."""
        seen = self.cleaned_data["seen"].split()
        seen = seen if len(seen) == len(self._names) else self._current
        edits, clashes, marks = {}, [], []
        for name, before, now in zip(self._names, seen, self._current, strict=True):
            sent = self._fingerprint(name, self.cleaned_data[name])
            if sent not in (before, now):
                edits[name] = self.cleaned_data[name]
                clashes += [name] if before != now else []
            marks.append(now if name in clashes else before)
        if clashes:
            self.data = {
                **{name: self.data.get(name) for name in self.data},
                "seen": " ".join(marks),
            }
            message = "Someone has changed this since you opened it. Save again to replace theirs."
            raise forms.ValidationError(dict.fromkeys(clashes, message))
        return edits

    def _fingerprint(self, name: str, value: object) -> str:
        """Of the value as the form would read it, so that a lost line break is no edit."""
        text = repr(self.fields[name].to_python(value))
        return hashlib.sha256(text.encode()).hexdigest()[:12]
