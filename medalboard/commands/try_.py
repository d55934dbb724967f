import argparse
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graders.units import GIB, MIB
from medalboard.commands import Commands, add_data_dir
from medalboard.commands.agent_arguments import add_agent_settings, agent_settings
from medalboard.commands.arguments import add_json, seconds, versioned, whole_number
from medalboard.errors import Refused
from medalboard.terminal import counted, note, say, say_json, suggest

if TYPE_CHECKING:
    from benchmark.sandbox.agent_settings import AgentSettings

UNITS = {"m": MIB, "g": GIB, "t": 1024 * GIB}
LEAST_BYTES = 16 * UNITS["m"]


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "try",
        help="run an agent in the real sandbox on this machine, and grade it",
        epilog="The log goes to stderr. The exit status is 1 if the agent leaves no valid file.",
    )
    parser.add_argument("image", metavar="IMAGE", help="a local image, or a tar from `docker save`")
    parser.add_argument(
        "competition",
        metavar="COMPETITION",
        type=versioned,
        help="such as starter-wine; or a prepared one, where ID@2 chooses a version",
    )
    add_data_dir(parser)
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, help="default: a new folder in trials/"
    )
    parser.add_argument(
        "--seed", metavar="N", type=whole_number(0, 2**31 - 1), default=1, help="default: 1"
    )
    add_json(parser)

    limits = parser.add_argument_group("limits", "CPUs, memory and free disk: half, by default.")
    limits.add_argument("--time", type=seconds(least=1), default="1h", help="default: 1h")
    limits.add_argument("--cpus", metavar="N", type=whole_number(1, 4096))
    limits.add_argument("--memory", metavar="SIZE", type=_size, help="such as 512m or 16g")
    limits.add_argument("--disk", metavar="SIZE", type=_size)
    limits.add_argument("--gpus", metavar="N", type=whole_number(0, 64), default=0)

    network = parser.add_argument_group(
        "models and the network", "The gateway adds your key, which the agent never sees."
    )
    for api in ("openai", "anthropic"):
        variables = f"${api.upper()}_API_KEY and ${api.upper()}_BASE_URL"
        network.add_argument(
            f"--{api}", metavar="MODEL", action="append", help=f"offer it, by your {variables}"
        )
    network.add_argument("--budget-tokens", metavar="N", type=whole_number(0, 10**15))
    network.add_argument(
        "--allow-host", metavar="HOST", action="append", help="such as *.example.org"
    )
    add_agent_settings(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from benchmark.disk import NoRoom
    from benchmark.sandbox.errors import BadImage, EngineUnavailable, SandboxFault
    from benchmark.sandbox.masking import mask_secrets

    settings = agent_settings(options)
    try:
        verdict = _try(options, settings)
    except EngineUnavailable as error:
        raise Refused(
            f"This needs a Docker engine: {error}. Start one, or set DOCKER_HOST."
        ) from None
    except NoRoom:
        raise Refused("Your cache folder's disk has no room to unpack this image.") from None
    except (BadImage, SandboxFault) as error:  # the runtime can quote a variable
        raise Refused(mask_secrets(str(error), settings.hidden_values())) from None

    if options.json:
        say_json(verdict)
    else:
        say(*_lines(verdict))
        if verdict["score"] is not None:
            suggest(f"agent push {shlex.quote(options.image)}")
    return 1 if verdict["score"] is None else 0


def _try(options: argparse.Namespace, settings: "AgentSettings") -> dict[str, Any]:
    from dataclasses import replace

    from benchmark.sandbox.access import Api
    from benchmark.sandbox.engine import capacity, engine
    from benchmark.sandbox.job import Job, Result
    from benchmark.upstream.prepared import default_data_dir
    from graders.units import describe_bytes
    from medalboard.scratch import scratch_folder
    from medalboard.trials import resources, results
    from medalboard.trials.competitions import find_competition
    from medalboard.trials.images import runnable_image
    from medalboard.trials.running import open_trial

    access = resources.access_to(
        {api: getattr(options, api) or [] for api in Api},
        aliases=settings.model_aliases,
        hosts=options.allow_host or [],
        budget_tokens=options.budget_tokens,
    )
    gpus, hidden = resources.first_gpus(options.gpus), settings.hidden_values()
    name, version = options.competition
    with (
        engine() as client,
        scratch_folder() as scratch,
        runnable_image(client, options.image, scratch) as image,
    ):
        asked = {"cpus": options.cpus, "memory": options.memory, "disk": options.disk}
        limits = resources.limits_on(capacity(client), time_limit_s=options.time, **asked)
        competition = find_competition(name, version or 1, options.data_dir or default_data_dir())
        job = Job(
            image=image,
            arguments=settings.arguments,
            competition_id=competition.id,
            seed=options.seed,
            limits=limits,
            public_dir=competition.public_dir,
            grader=competition.grader,
            answers=competition.answers,
            variables={**settings.variables, **settings.secrets},
            network=access.network,
            gpus=gpus,
        )
        folder = results.make_output_folder(options.output, competition.id)
        note(
            f"Starting on {competition.id} with {counted(limits.cpus, 'CPU')}, "
            f"{describe_bytes(limits.memory_bytes)}, {counted(len(gpus), 'GPU')} "
            f"and {limits.time_limit_s:,} s."
        )
        try:
            with open_trial(client, scratch, access) as trial:
                if left := trial.run(job, hidden):
                    results.keep(left, folder, hidden)
                usage = replace(trial.sandbox.usage(), unrouted=trial.sandbox.unrouted())
        finally:
            with suppress(OSError):
                folder.rmdir()  # only if it is empty
    if not isinstance(left, Result):
        note(f"\nStopped. What the agent had logged and written is in {folder}.")
        raise KeyboardInterrupt
    return results.judge(left, usage, competition, folder, seed=options.seed)


def _lines(verdict: dict[str, Any]) -> list[str]:
    from medalboard.client import describing

    usage, thresholds = verdict["usage"], verdict["thresholds"]
    medals = [f"{name} {thresholds[name]:.5f}" for name in ("gold", "silver", "bronze", "median")]
    direction = "lower" if thresholds["lower_is_better"] else "higher"
    lines = [verdict["reason"], *describing.verdict(verdict)]
    lines.append(f"Medal lines, where {direction} is better: {', '.join(medals)}")
    for name, model in usage["models"].items():
        tokens = counted(model["input_tokens"] + model["output_tokens"], "token")
        lines.append(f"{name}: {counted(model['calls'], 'call')}, {tokens}")
    if usage["budget_spent"]:
        lines.append("It spent its whole budget of tokens.")
    if refused := [host for host, counts in usage["hosts"].items() if counts["refused"]]:
        lines.append(f"The proxy refused it these hosts: {', '.join(refused)}")
    if usage["unrouted"]:
        lines.append("It tried to reach the network directly, which a site may flag for review.")
    return [*lines, f"Its files are in {verdict['output']}"]


def _size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,7}(?:\.[0-9]{1,9})?)([mgt])(?:i?b)?", text.lower())
    if not found or (size := int(float(found[1]) * UNITS[found[2]])) < LEAST_BYTES:
        raise argparse.ArgumentTypeError("must be like 512m or 16g, and 16m at least")
    return size
