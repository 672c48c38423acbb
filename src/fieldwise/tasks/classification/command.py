"""fieldwise classify"""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.options import Writes
from fieldwise.console.verb import Findings, verb
from fieldwise.core.errors import InputError

if TYPE_CHECKING:
    from fieldwise.io.areas import ClassAreas
    from fieldwise.tasks.classification.classifier import Classifier


def _text(metavar: str, explanation: str) -> Any:
    return Option(metavar=metavar, help=explanation)


@verb(options.noise, options.reading, options.writing)
def classify(
    voice: Messages,
    inputs: options.Inputs,
    output: Annotated[
        str, Argument(metavar="OUT", help="The map: .tif, .zarr or .nc, or polygons as .gpkg."), Writes()
    ],
    training: Annotated[str | None, _text("FILE", "Polygons, points or a label raster. Without it, cluster.")] = None,
    field: Annotated[str | None, _text("NAME", "The attribute that holds each class's name or number.")] = None,
    layer: Annotated[str | None, _text("NAME", "The layer of the training file, if it has several.")] = None,
    classifier: Annotated[str | None, _text("FILE", "Apply a saved classifier, or a network (.onnx).")] = None,
    classes: Annotated[int | None, _text("N", "Clusters to find.  [default: by description length]")] = None,
    source: Annotated[list[str] | None, _text("FILE", "Another sensor, on any grid. May be repeated.")] = None,
    prior: Annotated[str | None, _text("FILE", "An earlier map, with any legend.")] = None,
    validation: Annotated[str | None, _text("FILE", "Like the training: print the map's accuracy on it.")] = None,
    validation_layer: Annotated[str | None, _text("NAME", "Its layer, if it has several.")] = None,
    probability: Annotated[str | None, _text("PATH", "Also write each class's probability."), Writes()] = None,
    save_classifier: Annotated[
        str | None, _text("PATH", "Also write the classifier, as JSON."), Writes(".json")
    ] = None,
    **keywords: Any,
) -> Findings:
    """Map a raster's classes, from training areas or by clustering."""
    from fieldwise.tasks.classification.api import classify_file
    from fieldwise.tasks.classification.classifier import Classifier
    from fieldwise.tasks.learning.network import Network, as_network

    if training and classifier:
        raise InputError("A saved classifier needs no training: leave out --training or --classifier.")
    keywords |= {"field": field, "layer": layer, "sources": source or (), "prior": prior, "classes": classes}
    keywords |= {"validation": validation, "validation_layer": validation_layer}
    keywords |= {"probability": probability, "save_classifier": save_classifier}
    keywords["learned"] = lambda found: None if isinstance(found, Network) else voice.say(_summary(found))
    measured: list[ClassAreas] = []
    keywords["measured"] = measured.append
    fitted, accuracy = classify_file(
        inputs, output, as_network(classifier) or Classifier.load(classifier) if classifier else training, **keywords
    )
    (areas,) = measured
    voice.say(str(areas))
    if accuracy:
        voice.show(accuracy)
    sizes = zip(fitted.legend, areas.pixels.tolist(), areas.area.tolist(), strict=True)
    legend = [entry._asdict() | {"pixels": pixels, "area": area} for entry, pixels, area in sizes]
    found = {"classes": legend, "area_unit": areas.unit}
    if isinstance(fitted, Network):
        return found | {"accuracy": accuracy}
    return found | {"weights": fitted.weights, "strength": fitted.strength, "accuracy": accuracy}


def _summary(classifier: "Classifier") -> str:
    named = ((number, f'"{name}"' if name.isdecimal() else name) for number, name, _ in classifier.legend)
    classes = ", ".join(str(number) if name == f'"{number}"' else f"{number} {name}" for number, name in named)
    weights = ", ".join(f"{source} {weight:.2f}" for source, weight in classifier.weights.items())
    return f"Classes: {classes}.\nWeights: {weights}. Strength of the prior: {classifier.strength:.1f}."
