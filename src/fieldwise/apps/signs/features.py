"""What each frame of a sign is compared by: hand shape, orientation, location, movement, and the face.

A saved model holds these features, so any change here needs a new version of its format.
"""

from itertools import combinations

import numpy as np

from fieldwise.apps.signs.tracks import FINGERTIPS, MIN_PALM, PALM, PARENTS, WRIST, Sign, palm_length
from fieldwise.core.types import Array

# Pairs of joints whose distances give the hand's shape: between the tips, from each tip to the wrist and to its own
# knuckle, and from the thumb to the fingers that it may lie on.
SHAPE = np.array(
    [
        *combinations(FINGERTIPS, 2),
        *((tip, WRIST) for tip in FINGERTIPS),
        *((tip, tip - 3) for tip in FINGERTIPS),
        *((joint, 4) for joint in (5, 6, 10, 14, 17)),
    ]
)
EXTENSIONS, MIDDLE_METACARPAL = slice(10, 15), 8
# Distances in MediaPipe's face mesh, each on both sides of the face, so that a mirror changes none.
MESH_PAIRS = np.array(
    [
        [(13, 14), (13, 14)],  # the opening of the mouth
        [(81, 178), (311, 402)],  # the same, near the corners
        [(0, 17), (0, 17)],  # the height of the lips
        [(61, 291), (61, 291)],  # their width
        [(78, 308), (78, 308)],  # the width of the opening
        [(0, 61), (0, 291)],  # pursing
        [(61, 33), (291, 263)],  # the corners' distance from the eyes
        [(2, 152), (2, 152)],  # the drop of the jaw
        [(207, 427), (207, 427)],  # puffed cheeks
        [(105, 145), (334, 374)],  # raised brows
        [(107, 133), (336, 362)],  # their inner ends
        [(107, 336), (107, 336)],  # knitted brows
        [(159, 145), (386, 374)],  # the opening of the eyes
    ]
)
FACE_POINTS = np.union1d(MESH_PAIRS, [1])
"""The points of the mesh that a `Sign` keeps."""
EXPRESSION, EYE_CORNERS, NOSE_TIP = (np.searchsorted(FACE_POINTS, points) for points in (MESH_PAIRS, [33, 263], 1))
# The weights set how much each group counts where there are too few examples to learn that.
LOCATION, PATH, EXTENT, OTHER_HAND, CONTACT, FACE = 0.55, 2.0, 1.3, 0.35, 2.0, 6.0
# The distance between the eyes' outer corners, in palm lengths.
EYE_SPAN = 0.9
WIDTHS = 224, 239
"""How many features there are, without a face and with one."""


def both_ways(sign: Sign) -> Array:
    """(2, frame, feature): the features of a sign, and those of its mirror image."""
    return np.stack([features(sign), features(sign.mirrored())])


def features(sign: Sign) -> Array:
    """(frame, feature), with zeros for a second hand that takes no part."""
    hands, unit = sign.hands, np.nanmedian(palm_length(sign.hands))
    # The palm, and the tips of the index and middle fingers: (frame, hand, 2, xy).
    places = np.stack([hands[..., joints, :2].mean(axis=-2) for joints in (PALM, [8, 12])], axis=2)
    location, others = places / unit, []
    if sign.face is not None:
        eyes = sign.face[:, EYE_CORNERS]
        span = np.linalg.norm(eyes[:, 0] - eyes[:, 1], axis=-1).mean() + MIN_PALM
        location = (places - eyes.mean(axis=(0, 1))[:2]) * (EYE_SPAN / span)
        others.append(FACE * _expression(sign.face / span))
    each = _manual(hands, places / unit, location)
    offsets = (places[:, 0, [0, 1, 1]] - places[:, 1, [0, 1, 0]]) / unit
    groups = [each[:, 0], OTHER_HAND * each[:, 1], CONTACT * _saturated(offsets, 2), *others]
    return np.asarray(np.nan_to_num(np.hstack([group.reshape(len(hands), -1) for group in groups])), np.float32)


def _manual(hands: Array, places: Array, location: Array) -> Array:
    """(frame, hand, feature)."""
    bones = _saturated(hands[..., 1:, :] - hands[..., PARENTS, :], 1e-9)
    shape = _distances(hands, SHAPE) / palm_length(hands)[..., None]
    path = places - places.mean(axis=0)
    # How much the hand moves, opens and turns in the whole sign, which time warping would hide.
    changes = (
        np.sqrt(path.std(axis=0)),
        2 * shape[..., EXTENSIONS].std(axis=0),
        2 * bones[:, :, MIDDLE_METACARPAL].std(axis=0),
    )
    groups = [
        bones,
        shape,
        LOCATION * location,
        _saturated(np.gradient(places, axis=0), 0.2),
        PATH * _saturated(path, 1),
        *(np.broadcast_to(EXTENT * change, (len(hands), *change.shape)) for change in changes),
    ]
    return np.concatenate([group.reshape(*hands.shape[:2], -1) for group in groups], axis=-1)


def _expression(face: Array) -> Array:
    """The lips, cheeks, brows and eyes, and then the head's shake and nod."""
    turn = (face[:, NOSE_TIP] - face[:, EYE_CORNERS].mean(axis=1))[:, :2]
    return np.hstack([_distances(face, EXPRESSION).mean(axis=-1), turn - turn.mean(axis=0)])


def _distances(points: Array, pairs: Array) -> Array:
    return np.asarray(np.linalg.norm(points[..., pairs[..., 0], :] - points[..., pairs[..., 1], :], axis=-1))


def _saturated(vectors: Array, knee: float) -> Array:
    """Vectors longer than the knee keep little but their direction."""
    return np.asarray(vectors / np.sqrt(knee**2 + (vectors**2).sum(axis=-1, keepdims=True)))
