"""What an owner may tell an agent. No message here repeats a value, since any may be a secret."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

from benchmark.sandbox import contract
from benchmark.sandbox.access import PLACEHOLDER_KEY, Network, gateway_environment
from benchmark.sandbox.masking import MIN_SECRET_CHARACTERS
from graders.units import KIB

MAX_ARGUMENT_CHARACTERS = 4000
MAX_PAIRS = 100  # of each kind
MAX_VALUE_BYTES = 16 * KIB
MAX_ENVIRONMENT_BYTES = 128 * KIB
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")
MODEL_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_./:@+-]{0,199}")
PROVIDER_KEY_NAME = re.compile(
    r"(ANTHROPIC|AZURE|AZURE_OPENAI|COHERE|DEEPSEEK|FIREWORKS|GEMINI|GOOGLE|GROQ|LLM|MISTRAL"
    r"|OPENAI|OPENROUTER|TOGETHER|XAI)_(API_KEY|AUTH_TOKEN)"
)
# As OpenAI's, Anthropic's, OpenRouter's and Google's keys are written.
PROVIDER_KEY = re.compile(
    r"(?<![\w-])(sk-(ant|proj|svcacct|or)-[\w-]{20}|sk-[A-Za-z0-9]{32}|AIza[\w-]{35})", re.ASCII
)
CREDENTIAL_NAME = re.compile(
    r"([\w-]*[_-])?(TOKEN|SECRET|PASS(WORD|WD)?|CREDENTIALS?|(API|ACCESS|SECRET|PRIVATE)[_-]?KEY)",
    re.IGNORECASE,
)
MIN_KEY_CHARACTERS = 20  # of a value whose name only ends in KEY, as `SORT_KEY` does too
# As Hugging Face, GitHub, GitLab, Slack and AWS write theirs, or a password in an address.
CREDENTIAL = re.compile(
    r"(?<![\w-])((?:hf_|gh[pousr]_|github_pat_|glpat-|xox[abp]-)[\w-]{16,}|A[KS]IA[A-Z0-9]{16}\b)"
    r"|://[^\s:@/]*:([^\s@/]{6,})@",
    re.ASCII,
)
KEYS_STAY_OUT = (
    "a model provider's key is never put in the container. Save it on your account page, and the "
    "gateway adds it to each call"
)


class BadSetting(Exception):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@dataclass(frozen=True)
class AgentSettings:
    arguments: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    model_aliases: Mapping[str, str] = field(default_factory=dict)

    def hidden_values(self) -> list[str]:
        """Its secrets, and the credentials that were given as if they were none."""
        words = [part for word in self.arguments for part in word.split("=", 1)]
        pairs = [*self.variables.items(), *pairwise(words)]
        named = [value for name, value in pairs if _is_named_as_credential(name, value)]
        texts = [*self.variables.values(), *self.secrets.values(), *self.arguments]
        found = ["".join(groups) for text in texts for groups in CREDENTIAL.findall(text)]
        return [*self.secrets.values(), *named, *found]

    def with_credentials_secret(self) -> tuple["AgentSettings", list[str]]:
        """Gives the names of the variables that became secrets too."""
        moved = {
            name: v
            for name, v in self.variables.items()
            if _is_named_as_credential(name, v) or CREDENTIAL.search(v)
        }
        variables = {name: v for name, v in self.variables.items() if name not in moved}
        return replace(self, variables=variables, secrets={**self.secrets, **moved}), list(moved)

    def check(self) -> None:
        """Raises `BadSetting`."""
        _check_arguments(self.arguments)
        for kind in ("variables", "secrets", "model_aliases"):
            if len(getattr(self, kind)) > MAX_PAIRS:
                raise BadSetting(kind, f"Give {MAX_PAIRS} at most.")
        _check_environment(self.variables, "variables")
        _check_environment(self.secrets, "secrets")
        _check_secrets(self.secrets, self.variables)
        for number, names in enumerate(self.model_aliases.items(), start=1):
            if not all(MODEL_NAME.fullmatch(name) for name in names):
                raise BadSetting(
                    "model_aliases",
                    f"Alias {number} needs two model names, each of up to 200 letters, digits "
                    "and _./:@+-, such as gpt-4o=my-listed-model.",
                )


def split_arguments(text: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise BadSetting("arguments", f"{error}.") from None


def parse_pairs(text: str, *, field: str) -> dict[str, str]:
    """NAME=value lines, as in a .env file. Quotes around a whole value are dropped."""
    pairs: dict[str, str] = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), start=1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        name, equals, value = map(str.strip, line.strip().removeprefix("export ").partition("="))
        if not equals:
            raise BadSetting(field, f"Line {number} has no =. Write one NAME=value on each line.")
        if name in pairs:
            raise BadSetting(field, f"Line {number} repeats the name of an earlier line.")
        quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        pairs[name] = value[1:-1] if quoted else value
    return pairs


def format_pairs(pairs: Mapping[str, str]) -> str:
    """What `parse_pairs` reads back, for values of one line."""
    return "\n".join(
        f'{name}="{value}"' if value != value.strip().strip("'\"") else f"{name}={value}"
        for name, value in pairs.items()
    )


def get_refusal_reason(name: str, value: str) -> str | None:
    """Why this variable is not the owner's to set, if it is not."""
    upper = name.upper()
    is_key = PROVIDER_KEY_NAME.fullmatch(upper) or PROVIDER_KEY.search(value)
    if is_key and value == PLACEHOLDER_KEY:
        return None
    if upper in gateway_environment(Network.ALLOWLIST):
        return KEYS_STAY_OUT if is_key else "the site sets it, to point the agent at the gateway"
    if is_key:
        return f"{KEYS_STAY_OUT}. If the agent needs a value to start, give {PLACEHOLDER_KEY}"
    if upper == "TIME_LIMIT_SECS":
        return "the track sets the time limit"
    if upper == "OBFUSCATE":
        return "obfuscation is chosen at launch, and the site swaps the texts itself"
    if upper.startswith("NVIDIA_"):
        return "the track decides which GPUs a run gets"
    reserved = contract.task_environment(competition_id="", seed=0, time_limit_s=0)
    if upper in (*reserved, contract.NETWORK_VARIABLE) and upper != "STEP_LIMIT":
        return "the site sets it for each run"
    return None


def _is_named_as_credential(name: str, value: str) -> bool:
    # Neither a path, an option, a count nor a tokenizer's `<|endoftext|>` is one.
    is_count = value.isdigit() and name.upper().endswith("TOKEN")
    if is_count or value == PLACEHOLDER_KEY or value.startswith(("/", "--", "<", "[")):
        return False
    if CREDENTIAL_NAME.fullmatch(name):
        return len(value.strip()) >= MIN_SECRET_CHARACTERS
    return name.upper().endswith("KEY") and len(value.strip()) >= MIN_KEY_CHARACTERS


def _check_arguments(arguments: tuple[str, ...]) -> None:
    line = shlex.join(arguments)
    if len(line) > MAX_ARGUMENT_CHARACTERS:
        raise BadSetting("arguments", f"The limit is {MAX_ARGUMENT_CHARACTERS:,} characters.")
    if not _is_text(line):
        raise BadSetting("arguments", "An argument has a character that is not text.")
    if PROVIDER_KEY.search(line):
        raise BadSetting("arguments", f"An argument looks like a key: {KEYS_STAY_OUT}.")


def _check_environment(pairs: Mapping[str, str], kind: str) -> None:
    for number, (name, value) in enumerate(pairs.items(), start=1):
        # A secret pasted without its name is cut at its first =, so even a name may be one.
        which = f"Secret {number}" if kind == "secrets" else name[:100] or f"Variable {number}"
        if not VARIABLE_NAME.fullmatch(name):
            rule = "a name has up to 100 letters, digits and _, and does not begin with a digit"
            raise BadSetting(kind, f"{ascii(which)[1:-1]}: {rule}.")
        if not _is_text(value):
            raise BadSetting(kind, f"{which} has a character that is not text.")
        if len(value.encode()) > MAX_VALUE_BYTES:
            raise BadSetting(kind, f"{which} is over {MAX_VALUE_BYTES // KIB} KiB.")
        if reason := get_refusal_reason(name, value):
            raise BadSetting(kind, f"{name} cannot be set: {reason}.")
        if name == "STEP_LIMIT" and not re.fullmatch(r"[1-9][0-9]{0,8}", value):
            raise BadSetting(kind, "STEP_LIMIT must be a whole number from 1 to 999,999,999.")
        if kind == "variables" and re.search(r"[\r\n]", value):
            raise BadSetting(kind, f"{which} has several lines, which only a secret may.")
    if sum(len(value.encode()) for value in pairs.values()) > MAX_ENVIRONMENT_BYTES:
        raise BadSetting(kind, f"Together they are over {MAX_ENVIRONMENT_BYTES // KIB} KiB.")


def _check_secrets(secrets: Mapping[str, str], variables: Mapping[str, str]) -> None:
    for number, (name, value) in enumerate(secrets.items(), start=1):
        if name in variables:
            raise BadSetting("secrets", f"{name} is a variable too. Give it once.")
        if all(len(line.strip()) < MIN_SECRET_CHARACTERS for line in value.splitlines()):
            raise BadSetting(
                "secrets",
                f"Secret {number} has under {MIN_SECRET_CHARACTERS} characters, too few to hide "
                "in a log. Make it a variable.",
            )


def _is_text(value: str) -> bool:
    """A process cannot be given a NUL, nor half of a surrogate pair."""
    return not re.search(r"[\0\ud800-\udfff]", value)
