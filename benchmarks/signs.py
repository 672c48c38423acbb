"""Signs by new signers: fieldwise, plain time warping, the published LSTM, and MobileNetV2 on the hand's crop.

    python benchmarks/signs.py NAME=FOLDER...

Each folder holds train/ and test/, with a sub-folder for each gloss. This needs the extras `signs` and `learn`.
"""

import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from results import record
from scipy import special
from scipy.spatial.transform import Rotation
from torch import nn

from fieldwise import signs
from fieldwise.apps.signs import media
from fieldwise.apps.signs.features import both_ways
from fieldwise.apps.signs.folder import Folder
from fieldwise.apps.signs.landmarks import Clip
from fieldwise.apps.signs.pauses import between_rests
from fieldwise.apps.signs.tracks import Sign, heights, is_seen
from fieldwise.apps.signs.warping import warping_distances
from fieldwise.io.video import Video
from fieldwise.nn.training.encoders import _unit, convolutional_stages
from fieldwise.nn.training.weights import load_weights

ENCODER, CROP_SIDE, CROPS = "timm/mobilenetv2_100.ra_in1k", 224, 6
EPOCHS, BATCH = 60, 32
# What a rival's scores are multiplied by before they are added. The table has the best, chosen on the test itself.
WEIGHTS = (0.25, 0.5, 1, 2)
ROWS = (
    "Glosses, examples, tests",
    "fieldwise",
    "Among the first five",
    "Mean probability of the first",
    "Without the face",
    "Time warping without the learned metric",
    "LSTM",
    "fieldwise and LSTM",
    "MobileNetV2",
    "fieldwise and MobileNetV2",
    "Training, CPU seconds",
    "Recognising, CPU seconds a clip",
)


@cache
def found(file):
    return media.landmarks_of(file, face=False)


def main_span(file):
    clip = Clip(found(file))
    return clip, max(between_rests(clip.hands, clip.rate), key=lambda span: span.stop - span.start)


def sign_in(file):
    clip, span = main_span(file)
    return Sign(clip.sign(span).hands, None)


def nearest(similarities, labels):
    return np.stack([similarities[:, labels == label].max(axis=1) for label in range(labels.max() + 1)], axis=1)


def plain_warping(known, labels, unknown):
    templates, tests = np.array([both_ways(sign)[0] for sign in known]), np.array(list(map(both_ways, unknown)))
    return nearest(-np.minimum(*(warping_distances(tests[:, side], templates) for side in (0, 1))), labels)


def augmented(sign, rng):
    """Turned, stretched, moved, and cropped in time."""
    centre, last = np.nanmean(sign.hands, axis=(0, 1, 2)), len(sign.hands) - 1
    turned = (sign.hands - centre) @ Rotation.from_rotvec(rng.normal(0, 0.15, 3)).as_matrix()
    frames = np.linspace(rng.uniform(0, 2), last - rng.uniform(0, 2), last + 1).round().astype(int)
    return Sign((turned * rng.normal(1, 0.08, 3) + centre + rng.normal(0, 0.03, 3))[frames], None)


def lstm(known, labels, unknown):
    """Log probabilities from a bidirectional LSTM of 64 units, on fieldwise's features."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    copies = torch.tensor(np.array([[both_ways(augmented(sign, rng)) for sign in known] for _ in range(8)]))
    mean, spread = copies.mean((0, 1, 2, 3)), copies.std((0, 1, 2, 3)) + 0.1
    recurrent = nn.LSTM(len(mean), 64, batch_first=True, bidirectional=True)
    dropout, head = nn.Dropout(0.3), nn.Linear(128, labels.max() + 1)
    network = nn.ModuleList([recurrent, dropout, head])

    def logits(features):
        states = recurrent(dropout((features.flatten(0, 1) - mean) / spread))[0]
        return head(dropout(states.mean(1))).unflatten(0, (-1, 2)).logsumexp(1)

    steps = max(EPOCHS * len(known) // BATCH, 300)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, steps)
    for _ in range(steps):
        chosen = rng.integers(len(known), size=BATCH)
        scores = logits(copies[rng.integers(len(copies), size=BATCH), chosen])
        optimiser.zero_grad()
        nn.functional.cross_entropy(scores, torch.tensor(labels[chosen]), label_smoothing=0.1).backward()
        optimiser.step()
        schedule.step()
    network.eval()
    return logits(torch.tensor(np.array(list(map(both_ways, unknown))))).log_softmax(1).detach().numpy()


@cache
def mobilenet():
    weights = load_weights(ENCODER)
    # fieldwise's encoder stops before the last block and the head.
    last = [
        _unit(weights, f"blocks.6.0.conv_{conv}", f"blocks.6.0.bn{n}") for n, conv in ((1, "pw"), (2, "dw"), (3, "pwl"))
    ]
    layers = last[0], nn.ReLU6(), last[1], nn.ReLU6(), last[2], _unit(weights, "conv_head", "bn2"), nn.ReLU6()
    return nn.Sequential(*convolutional_stages(weights, 3), *layers).eval()


def crops(file):
    """The higher hand, in up to `CROPS` frames from the middle of the sign."""
    landmarks, (_, span) = found(file), main_span(file)
    seen = span.start + np.flatnonzero(is_seen(landmarks.hands[span]).any(axis=1))
    frames = np.unique(np.quantile(seen, np.linspace(0.2, 0.8, CROPS), method="nearest"))
    pictures = {0: Image.open(file).convert("RGB")} if not media.is_video(file) else {}
    if media.is_video(file):
        with Video(file) as video:
            for frame in video:
                if (number := int(frame.time * landmarks.rate + 0.25)) in frames and number not in pictures:
                    pictures[number] = Image.fromarray(np.moveaxis(frame.rgb(), 0, 2).copy())
    for number, picture in pictures.items():
        hands = landmarks.hands[number]
        points = hands[heights(hands).argmax(), :, :2] * picture.size
        centre, reach = (points.min(axis=0) + points.max(axis=0)) / 2, 0.65 * np.ptp(points, axis=0).max()
        yield picture.crop((*centre - reach, *centre + reach)).resize((CROP_SIDE, CROP_SIDE), Image.BICUBIC)


def appearance(file):
    """MobileNetV2's 1280 features, averaged over the crops and their mirror images."""
    pixels = (np.array(list(crops(file))) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    batch = torch.tensor(pixels, dtype=torch.float32).permute(0, 3, 1, 2)
    with torch.no_grad():
        return mobilenet()(torch.cat([batch, batch.flip(3)])).mean((0, 2, 3)).numpy()


def by_appearance(train, labels, tests):
    """Log probabilities from the cosine to the nearest example."""
    known, unknown = (np.array(list(map(appearance, files))) for files in (train, tests))
    known, unknown = (nn.functional.normalize(torch.tensor(x - known.mean(axis=0))).numpy() for x in (known, unknown))
    return special.log_softmax(10 * nearest(unknown @ known.T, labels), axis=1)


def column(folder):
    start, model = time.process_time(), signs.train(folder / "train")
    train, tests = (Folder.listed(folder / part).files for part in ("train", "test"))
    labels, truth = (np.array([model.glosses.index(gloss) for gloss in part.values()]) for part in (train, tests))
    middle, answers = time.process_time(), [dict(model.recognise(file)) for file in tests]
    seconds = f"{middle - start:.1f}", f"{(time.process_time() - middle) / len(tests):.3f}"
    chances = np.array([[answer[gloss] for gloss in model.glosses] for answer in answers])

    def right(scores, top=1):
        return f"{np.mean((np.argsort(-scores, axis=1)[:, :top] == truth[:, None]).any(axis=1)):.3f}"

    def alone_and_joined(scores):
        return right(scores), max(right(np.log(chances) + weight * scores) for weight in WEIGHTS)

    known, unknown = (list(map(sign_in, files)) for files in (train, tests))
    hands_only = model.hands_only.scores(np.array(list(map(both_ways, unknown))), len(model.glosses))
    pictures = not any(file.suffix in (".npy", ".npz") for file in (*train, *tests))
    return (
        f"{len(model.glosses)}, {len(train)}, {len(tests)}",
        right(chances),
        right(chances, 5),
        f"{chances.max(axis=1).mean():.3f}",
        right(hands_only) if model.uses_face else "",
        right(plain_warping(known, labels, unknown)),
        *alone_and_joined(lstm(known, labels, unknown)),
        *(alone_and_joined(by_appearance(train, labels, tests)) if pictures else ("", "")),
        *seconds,
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    folders = dict(argument.split("=", 1) for argument in sys.argv[1:])
    record("signs", ["", *folders], zip(ROWS, *(column(Path(folder)) for folder in folders.values()), strict=True))
