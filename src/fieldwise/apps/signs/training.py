"""From a folder of examples to a model."""

from dataclasses import replace

import numpy as np

from fieldwise.apps.signs.features import both_ways
from fieldwise.apps.signs.folder import Folder
from fieldwise.apps.signs.matching import Matcher
from fieldwise.apps.signs.media import Progress
from fieldwise.apps.signs.model import Model
from fieldwise.apps.signs.tracks import Sign
from fieldwise.apps.signs.validation import Validation, calibrated_sharpness, folds_of, held_out_scores
from fieldwise.core.threads import serial_blas


def trained(folder: Folder, progress: Progress) -> Model:
    """It has a matcher for the hands alone and, if half the examples show a face, one for hands and face."""
    examples = folder.examples(progress)
    glosses = tuple(sorted({example.gloss for example in examples}))
    labels = np.array([glosses.index(example.gloss) for example in examples])
    # A video and the landmarks that were saved beside it are one clip.
    clips = [str(example.file.with_suffix("")) for example in examples]
    folds, by_signer = folds_of(labels, [example.signer for example in examples], clips)

    def fitted(signs: list[Sign]) -> tuple[Matcher, Validation]:
        features = np.array([both_ways(sign) for sign in signs])
        with serial_blas():
            held_out, matcher = held_out_scores(features, labels, folds), Matcher.fit(features, labels)
        return replace(matcher, sharpness=calibrated_sharpness(*held_out)), Validation.of(*held_out, glosses, by_signer)

    signs, with_face = [example.sign for example in examples], None
    hands_only, validation = fitted([Sign(sign.hands, None) for sign in signs])
    faces = [sign.face for sign in signs if sign.face is not None]
    if 2 * len(faces) >= len(signs):
        usual = np.mean(faces, axis=0)
        with_face, validation = fitted([Sign(hands, usual if face is None else face) for hands, face in signs])
    return Model(glosses, validation, tuple(folder.left_out), hands_only, with_face, folder.inputs)
