"""Forms that know what they showed, so that an old page cannot undo what was done since."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

from django import forms

CHANGED = "Someone has changed this since you opened it. Save again to replace theirs."


class EditForm(forms.Form):
    """`current` has the stored value of each field. Without it, call `show`."""

    seen = forms.CharField(widget=forms.HiddenInput, required=False, max_length=1000)

    def __init__(self, *args: Any, current: Mapping[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if current is not None:
            self.show(current)

    def show(self, current: Mapping[str, Any]) -> None:
        self._current = {name: self._fingerprint(name, value) for name, value in current.items()}
        self.initial = {**self.initial, **current, "seen": " ".join(self._current.values())}

    def show_row(self, row: object) -> None:
        self.show({name: getattr(row, name) for name in self.fields if name != "seen"})

    def edits(self) -> dict[str, Any]:
        """Only the fields that its user changed. Refuses once if both changed the same one."""
        seen = self._seen()
        edited = [
            name for name in seen if self._sent(name) not in (seen[name], self._current[name])
        ]
        self._refuse_changed(edited)
        return {name: self.cleaned_data[name] for name in edited}

    def whole(self) -> dict[str, Any]:
        """For fields that go together. Refuses once if it would undo a change to any of them."""
        self._refuse_changed(name for name, now in self._current.items() if self._sent(name) != now)
        return {name: value for name, value in self.cleaned_data.items() if name != "seen"}

    def _refuse_changed(self, names: Iterable[str]) -> None:
        """What was typed is kept, and saving it again replaces the other's change."""
        seen = self._seen()
        if clashes := {name: self._current[name] for name in names}.items() - seen.items():
            self.data = self.data.copy()  # type: ignore[attr-defined]
            self.data["seen"] = " ".join((seen | dict(clashes)).values())
            raise forms.ValidationError(dict.fromkeys(sorted(dict(clashes)), CHANGED))

    def _seen(self) -> dict[str, str]:
        seen = self.cleaned_data["seen"].split()
        is_known = len(seen) == len(self._current)
        return dict(zip(self._current, seen, strict=True)) if is_known else self._current

    def _sent(self, name: str) -> str:
        return self._fingerprint(name, self.cleaned_data[name])

    def _fingerprint(self, name: str, value: object) -> str:
        """Of the value as the form would read it, so that a lost line break is no edit."""
        text = str(self.fields[name].to_python(value))
        return hashlib.sha256(text.encode()).hexdigest()[:12]
