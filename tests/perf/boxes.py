"""Seeded files of realistic shape and size for the detection graders."""

from pathlib import Path

import numpy as np

LYFT_SAMPLES = 4_540
# For each class, its share of the boxes and its typical width, length and height in metres.
LYFT_CLASSES = {
    "car": (0.835, (1.93, 4.76, 1.72)),
    "other_vehicle": (0.05, (2.79, 8.2, 3.23)),
    "pedestrian": (0.04, (0.77, 0.81, 1.78)),
    "bicycle": (0.035, (0.63, 1.76, 1.44)),
    "truck": (0.022, (2.84, 10.24, 3.44)),
    "bus": (0.014, (2.96, 12.34, 3.44)),
    "motorcycle": (0.002, (0.96, 2.35, 1.59)),
    "animal": (0.001, (0.36, 0.73, 0.51)),
    "emergency_vehicle": (0.001, (2.45, 6.52, 2.39)),
}
_NAMES = np.array(list(LYFT_CLASSES))
_SHARES = np.array([share for share, _ in LYFT_CLASSES.values()])
_SIZES = np.array([size for _, size in LYFT_CLASSES.values()])


def lyft(folder: Path, scale: float = 1.0) -> tuple[Path, Path]:
    """(submission, answers) for 3d-object-detection-for-autonomous-vehicles.

    A sample has about 28 true boxes and 60 predictions: close ones, looser duplicates, some of
    the wrong class, and false alarms. The submission is shuffled and written at full precision.
    """
    random = np.random.default_rng(0)
    answers, submission = [], []
    for _ in range(max(1, round(LYFT_SAMPLES * scale))):
        sample_id = random.bytes(32).hex()
        vehicle = np.array([*random.uniform(300, 2_700, 2), -19, random.uniform(-np.pi, np.pi)])
        truth, classes = _traffic(random, vehicle, 1 + random.negative_binomial(4, 4 / 31))
        answers.append(_line(sample_id, np.ones(len(truth)), truth, classes))
        submission.append(_line(sample_id, *_detect(random, vehicle, truth, classes)))
    random.shuffle(submission)
    folder.mkdir(parents=True, exist_ok=True)
    paths = folder / "submission.csv", folder / "answers.csv"
    for path, lines in zip(paths, (submission, answers), strict=True):
        path.write_text("Id,PredictionString\n" + "".join(lines), encoding="utf-8")
    return paths


def _traffic(
    random: np.random.Generator, vehicle: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Boxes in the lanes of the vehicle's road, close enough for neighbours to compete."""
    x, y, z, heading = vehicle
    classes = random.choice(len(_NAMES), count, p=_SHARES)
    along, across = random.uniform(-60, 60, count), 3.5 * random.integers(-3, 4, count)
    boxes = np.column_stack(
        [
            x + along * np.cos(heading) - across * np.sin(heading),
            y + along * np.sin(heading) + across * np.cos(heading),
            random.normal(z, 0.5, count),
            _SIZES[classes] * random.lognormal(0, 0.08, (count, 3)),
            random.normal(heading, 0.1, count) + np.pi * (across < 0),
        ]
    )
    return boxes, classes


def _detect(
    random: np.random.Generator, vehicle: np.ndarray, truth: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sources = np.repeat(np.arange(len(truth)), random.choice(3, len(truth), p=[0.15, 0.5, 0.35]))
    error = random.uniform(0.02, 0.15, (len(sources), 1))
    noise = error * random.normal(size=(len(sources), 7))
    found = truth[sources]
    found[:, :3] += noise[:, :3] * found[:, 3:4] * 0.7
    found[:, 3:6] *= np.exp(noise[:, 3:6] / 2)
    found[:, 6] += noise[:, 6] / 2
    guessed = random.choice(len(_NAMES), len(sources))
    named = np.where(random.random(len(sources)) < 0.05, guessed, classes[sources])
    alarms, alarm_classes = _traffic(random, vehicle, random.poisson(26))
    confidence = np.concatenate(
        [random.beta(1 / error[:, 0], 4), random.beta(1.5, 5, len(alarms))],
    )
    return confidence, np.vstack([found, alarms]), np.concatenate([named, alarm_classes])


def _line(sample_id: str, confidence: np.ndarray, boxes: np.ndarray, classes: np.ndarray) -> str:
    numbers = np.column_stack([confidence, boxes]).tolist()
    written = (
        f"{' '.join(map(str, box))} {name}"
        for box, name in zip(numbers, _NAMES[classes], strict=True)
    )
    return f"{sample_id},{' '.join(written)}\n"
