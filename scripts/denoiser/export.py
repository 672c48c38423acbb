"""Write a folder of checkpoints, named as in speckle-auto.pt, into the package as ONNX; or the reverse."""

import argparse
import io
from pathlib import Path

import numpy as np
import onnx
import torch
from network import CONDITIONS, load
from onnx import helper, numpy_helper

PACKAGE = Path(__file__).parents[2] / "src/fieldwise/nn/weights"


def exported(checkpoint: Path) -> onnx.ModelProto:
    network = load(checkpoint).eval()
    image, file, axes = torch.zeros(1, 1, 64, 64), io.BytesIO(), {2: "rows", 3: "cols"}
    inputs = {"image": image, "known": image + 1, "condition": torch.zeros(1, CONDITIONS)}
    inputs |= {"guide": image + 2} if network.guidance else {}
    torch.onnx.export(
        network,
        tuple(inputs.values()),
        file,
        input_names=list(inputs),
        output_names=["estimate"],
        dynamic_axes={name: axes for name in (*inputs, "estimate") if name != "condition"},
        opset_version=17,
        # Weights keep their names, so that training can go on from the file.
        do_constant_folding=False,
        dynamo=False,
    )
    return onnx.load_from_string(file.getvalue())


def halve(graph: onnx.GraphProto) -> None:
    """Store the weights in half precision. ONNX Runtime casts them back once, when it loads the file."""
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            name, stored = tensor.name, f"{tensor.name}.half"
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), stored))
            graph.node.insert(0, helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT))


def restored(path: Path) -> dict[str, torch.Tensor]:
    tensors = onnx.load(path).graph.initializer
    return {each.name.removesuffix(".half"): torch.tensor(numpy_helper.to_array(each)) for each in tensors}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoints", type=Path)
    parser.add_argument("--package", type=Path, default=PACKAGE)
    parser.add_argument("--restore", action="store_true", help="make the checkpoints that the folder lacks")
    given = parser.parse_args()
    if given.restore:
        given.checkpoints.mkdir(exist_ok=True)
        for path in given.package.glob("*.onnx"):
            if not (checkpoint := given.checkpoints / f"{path.stem}.pt").exists():
                torch.save(restored(path), checkpoint)
    else:
        for path in given.checkpoints.glob("*.pt"):
            model = exported(path)
            halve(model.graph)
            onnx.save(model, given.package / f"{path.stem}.onnx")
