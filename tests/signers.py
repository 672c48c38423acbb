"""A jointed hand and a face, signers who differ in build and manner, and pictures of them."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy.spatial.transform import Rotation

ASPECT = 16 / 9
# A right hand with its palm to the camera, in palm lengths: each digit's base, its lean in degrees, and its bones.
DIGITS = [
    ((0.25, -0.15), 48, (0.36, 0.3, 0.26)),
    ((0.33, -0.95), 12, (0.42, 0.25, 0.21)),
    ((0.08, -1.0), 0, (0.46, 0.29, 0.22)),
    ((-0.15, -0.94), -10, (0.42, 0.27, 0.22)),
    ((-0.35, -0.82), -24, (0.32, 0.2, 0.2)),
]
OPEN, FIST, POINT, VICTORY = (0, 0, 0, 0, 0), (0.6, 1, 1, 1, 1), (0.6, 0, 1, 1, 1), (0.6, 0, 0, 1, 1)
# The fingers' curl at the start and at the end, the path in palm lengths, and whether both hands make it.
SIGNS = {
    "hello": (OPEN, OPEN, lambda t: (0.8 * np.sin(4 * np.pi * t), 0), False),
    "да": (FIST, FIST, lambda t: (0, 0.5 * np.sin(4 * np.pi * t)), False),
    "하나": (POINT, POINT, lambda t: (0, 0), False),
    "take": (OPEN, FIST, lambda t: (t, 0), False),
    "big": (OPEN, OPEN, lambda t: (-1.5 * t, 0), True),
}
ABSENT = np.full((21, 3), np.nan)
LOWER_LIP = [14, 17, 178, 402, 152]


def hand(curls):
    joints = [np.zeros(3)]
    for (base, lean, bones), curl in zip(DIGITS, curls, strict=True):
        joints.append(np.array([*base, 0]))
        for number, length in enumerate(bones, 1):
            bend, turn = 1.2 * curl * number, np.radians(lean)
            step = [np.sin(turn) * np.cos(bend), -np.cos(turn) * np.cos(bend), -np.sin(bend)]
            joints.append(joints[-1] + length * np.array(step))
    return np.array(joints)


def normalised(points, aspect=ASPECT):
    """From picture heights about the centre, to MediaPipe's coordinates."""
    return points / [aspect, 1, aspect] + [0.5, 0.5, 0]


def signed(gloss, rng, frames=None, aspect=ASPECT, resting=False):
    """(frame, 2, 21, 3) by a new signer, the hands in no order. A `resting` hand lies in view."""
    first, last, path, both = SIGNS[gloss]
    size, place = rng.uniform(0.08, 0.1), np.array([-0.14, -0.05, 0]) + rng.normal(0, 0.02, 3) * [1, 1, 0]
    turn, manner = Rotation.from_rotvec(rng.normal(0, 0.12, 3)), rng.normal(0, 0.07, 5)
    clip = []
    for t in np.linspace(0, 1, frames or rng.integers(14, 24)):
        joints = turn.apply(hand(np.average([first, last], 0, [1 - t, t]) + manner))
        right = place + size * (joints + np.append(path(t), 0))
        left = right * [-1, 1, 1] if both else at_rest()[1] if resting else ABSENT
        clip.append(rng.permutation([right, left]) + rng.normal(0, 0.0005, (2, 21, 3)))
    return normalised(np.array(clip), aspect)


def at_rest():
    right = 0.09 * hand(FIST) + [-0.15, 0.48, 0]
    return np.array([right, right * [-1, 1, 1]])


def face(rng, opening):
    """A mesh for each value of the mouth's opening, from 0 to 1. Only the eyes' corners are where they belong."""
    mesh = np.random.default_rng(0).uniform(-0.04, 0.04, (468, 3))
    mesh[[33, 263]], mesh[LOWER_LIP] = [[-0.04, 0, 0], [0.04, 0, 0]], mesh[[13, 0, 81, 311, 2]]
    meshes = np.repeat([mesh + rng.normal(0, 0.0015, mesh.shape)], len(opening), axis=0)
    meshes[:, LOWER_LIP, 1] += 0.005 + 0.02 * np.asarray(opening)[:, None]
    return normalised(meshes * rng.uniform(0.9, 1.1) + [0, -0.25, 0])


def lessons(folder, rng, signers=("a", "b", "c"), glosses=SIGNS):
    for gloss in glosses:
        (folder / gloss).mkdir(parents=True)
        for signer in signers:
            np.save(folder / gloss / f"{signer}_1.npy", signed(gloss, rng).astype(np.float32))
    return folder


def painted(curls, wrist, size, shape=(240, 320), lean=0):
    """uint8 (row, col, RGB) of a hand that MediaPipe takes for one, and its joints in pixels."""
    joints = Rotation.from_euler("z", lean).apply(hand(curls))[:, :2] * size + wrist
    image = Image.new("RGB", shape[::-1], (70, 90, 120))
    pen = ImageDraw.Draw(image)

    def limb(points, width, outlined):
        for colour, radius in [((150, 100, 80), width * size / 2 + 1)] * outlined + [
            ((226, 176, 146), width * size / 2)
        ]:
            pen.line(np.ravel(points).tolist(), colour, round(2 * radius))
            for point in points:
                pen.ellipse([*(point - radius), *(point + radius)], colour)

    limb([joints[0], 2.5 * joints[0] - 1.5 * joints[9]], 0.6, False)
    for knuckle in (2, 5, 9, 13, 17):
        limb([joints[0] * 0.8 + joints[knuckle] * 0.2, joints[knuckle]], 0.34, False)
    for digit in joints[1:].reshape(5, 4, 2)[::-1]:
        limb(digit, 0.21, True)
    for knuckle in (1, 5, 9, 13, 17):
        limb([joints[0] * 0.8 + joints[9] * 0.2, joints[knuckle]], 0.27, False)
    return np.asarray(image.filter(ImageFilter.GaussianBlur(0.8))), joints
