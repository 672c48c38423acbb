"""fieldwise classify"""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import messages
from fieldwise.core.errors import InputError

if TYPE_CHECKING:
    from fieldwise.tasks.classification.classifier import Classifier


def _text(metavar: str, explanation: str) -> Any:
    return Option(metavar=metavar, help=explanation)


@options.shared(options.reading, options.writing)
def classify(
    inputs: options.Inputs,
    output: Annotated[str, Argument(metavar="OUT", help="The map: .tif, .cog.tif, .zarr or .nc.")],
    training: Annotated[str | None, _text("FILE", "Polygons, points or a label raster. Without it, cluster.")] = None,
    field: Annotated[str | None, _text("NAME", "The attribute that holds each class's name or number.")] = None,
    layer: Annotated[str | None, _text("NAME", "The layer of the training file, if it has several.")] = None,
    classifier: Annotated[str | None, _text("FILE", "Apply a saved classifier, in place of training.")] = None,
    classes: Annotated[int | None, _text("N", "Clusters to find.  [default: by description length]")] = None,
    source: Annotated[list[str] | None, _text("FILE", "Another sensor on the same grid. May be repeated.")] = None,
    prior: Annotated[str | None, _text("FILE", "An earlier map, with any legend.")] = None,
    validation: Annotated[str | None, _text("FILE", "Like the training: print the map's accuracy on it.")] = None,
    validation_layer: Annotated[str | None, _text("NAME", "Its layer, if it has several.")] = None,
    probability: Annotated[str | None, _text("PATH", "Also write each class's probability.")] = None,
    save_classifier: Annotated[str | None, _text("PATH", "Also write the classifier, as JSON.")] = None,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Map a raster's classes, from training areas or by clustering."""
    from fieldwise.tasks.classification.api import classify_file
    from fieldwise.tasks.classification.classifier import Classifier

    if training and classifier:
        raise InputError("A saved classifier needs no training: leave out --training or --classifier.")
    with messages(quiet) as voice:
        fitted, accuracy = classify_file(
            inputs,
            output,
            Classifier.load(classifier) if classifier else training,
            probability=probability,
            save_classifier=save_classifier,
            field=field,
            layer=layer,
            sources=source or (),
            prior=prior,
            classes=classes,
            validation=validation,
            validation_layer=validation_layer,
            learned=lambda found: voice.say(_summary(found)),
            progress=voice.progress,
            **keywords,
        )
    if as_json:
        found = {"classes": [entry._asdict() for entry in fitted.legend], "weights": fitted.weights}
        measured = {"strength": fitted.strength, "accuracy": accuracy and accuracy.to_dict()}
        print(json.dumps({"output": output, "probability": probability} | found | measured))
    elif accuracy:
        print(accuracy)


def _summary(classifier: "Classifier") -> str:
    classes = ", ".join(name if name == str(number) else f"{number} {name}" for number, name, _ in classifier.legend)
    weights = ", ".join(f"{source} {weight:.2f}" for source, weight in classifier.weights.items())
    return f"Classes: {classes}.\nWeights: {weights}. Strength of the prior: {classifier.strength:.1f}."
