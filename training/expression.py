"""Train the expression network on FER2013 and export it to ONNX.

    python training/expression.py DATA

DATA holds `train-EXPRESSION.jpg` and `test-EXPRESSION.jpg`, sheets of 48x48 grey faces in reading
order, and `counts.json`, the number of faces on each sheet. The script needs PyTorch, which the
package itself does not.

The model takes `faces`, float32 [N, 1, 48, 48] in 0-255, and gives `probabilities`, [N, 7] in the
order of `EXPRESSIONS`. The test sheets are read only after the model is written.
"""

import argparse
import json
import math
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from expression_network import (
    EXPRESSIONS,
    FACE_SIZE,
    CapsuleNetwork,
    Decoder,
    Probabilities,
    margin_loss,
    reconstruction_loss,
)

MODEL = Path(__file__).resolve().parents[1] / "core/maincharacter/data/expression.onnx"
BATCH_SIZE = 64
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
VALIDATION_SHARE = 0.05
LOW_RESOLUTION_SHARE = 0.2


class Faces(NamedTuple):
    pixels: Tensor  # float32 [N, 1, 48, 48], 0-255
    labels: Tensor  # indices into EXPRESSIONS

    def take(self, indices: Tensor) -> "Faces":
        return Faces(self.pixels[indices], self.labels[indices])


def read_faces(folder: Path, split: str) -> Faces:
    counts = json.loads((folder / "counts.json").read_text())
    pixels, labels = [], []
    for label, expression in enumerate(EXPRESSIONS):
        name = f"{split}-{expression}.jpg"
        with Image.open(folder / name) as image:
            sheet = torch.from_numpy(np.array(image.convert("L")))
        tiles = sheet.unfold(0, FACE_SIZE, FACE_SIZE).unfold(1, FACE_SIZE, FACE_SIZE)
        pixels.append(tiles.reshape(-1, 1, FACE_SIZE, FACE_SIZE)[: counts[name]])
        labels.append(torch.full((counts[name],), label))
    return Faces(torch.cat(pixels).float(), torch.cat(labels))


def hold_out(faces: Faces) -> tuple[Faces, Faces]:
    """Split into training and validation faces, the same way whatever the training seed."""
    order = torch.randperm(len(faces.labels), generator=torch.Generator().manual_seed(0))
    held = round(VALIDATION_SHARE * len(order))
    return faces.take(order[held:]), faces.take(order[:held])


def jitter(limit: float, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(-limit, limit)


def warp(pixels: Tensor) -> Tensor:
    """Flip, rotate, scale and shift each face, as an imperfect alignment would."""
    count = len(pixels)
    flip = torch.randint(2, (count,)) * 2 - 1
    angle = jitter(math.radians(12), count)
    scale = jitter(0.12, count).exp()
    x, y = jitter(3 / (FACE_SIZE / 2), 2, count)
    cos, sin = scale * angle.cos(), scale * angle.sin()
    matrices = torch.stack([flip * cos, -sin, x, flip * sin, cos, y], 1).view(count, 2, 3)
    grid = functional.affine_grid(matrices, list(pixels.shape), align_corners=False)
    return functional.grid_sample(pixels, grid, padding_mode="border", align_corners=False)


def augment(pixels: Tensor) -> Tensor:
    """Warp a shuffled batch, blur some faces as if they were far away, and vary the tones."""
    pixels = warp(pixels)
    blurred = math.ceil(LOW_RESOLUTION_SHARE * len(pixels))
    side = int(torch.randint(16, 40, ()))
    small = functional.interpolate(pixels[:blurred], side, mode="bilinear", antialias=True)
    pixels[:blurred] = functional.interpolate(small, FACE_SIZE, mode="bilinear")
    # The network removes linear changes of contrast itself: what counts is gamma and clipping.
    gamma, contrast = jitter(0.3, 2, len(pixels), 1, 1, 1).exp()
    tones = (pixels / 255) ** gamma
    return 255 * (0.5 + contrast * (tones - 0.5)).clamp(0, 1)


@torch.no_grad()
def capsule_lengths(network: CapsuleNetwork, pixels: Tensor) -> Tensor:
    network.eval()
    return torch.cat([network.scores(batch) for batch in pixels.split(BATCH_SIZE)])


def accuracy(scores: Tensor, labels: Tensor) -> float:
    return float((scores.argmax(1) == labels).float().mean())


def train(training: Faces, validation: Faces, epochs: int, checkpoint: Path) -> CapsuleNetwork:
    """Run one learning-rate cycle and return the network as its last epoch leaves it."""
    network = CapsuleNetwork().to(memory_format=torch.channels_last)
    decoder = Decoder()
    parameters = [*network.parameters(), *decoder.parameters()]
    optimiser = torch.optim.AdamW(
        [
            {"params": [p for p in parameters if p.ndim > 1], "weight_decay": WEIGHT_DECAY},
            {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0.0},
        ],
        fused=True,
    )
    steps = len(training.labels) // BATCH_SIZE
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, total_steps=epochs * steps, pct_start=0.15
    )
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    started, cpu_started = time.perf_counter(), time.process_time()
    for epoch in range(1, epochs + 1):
        network.train()
        total = 0.0
        for indices in torch.randperm(len(training.labels)).split(BATCH_SIZE)[:steps]:
            batch = training.take(indices)
            pixels = augment(batch.pixels)
            present = functional.one_hot(batch.labels, len(EXPRESSIONS)).float()
            capsules = network(pixels)
            redrawn = decoder(capsules, present)
            loss = margin_loss(capsules, present) + reconstruction_loss(redrawn, pixels)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            total += loss.item()
        torch.save(network.state_dict(), checkpoint)
        score = accuracy(capsule_lengths(network, validation.pixels), validation.labels)
        elapsed, cpu = time.perf_counter() - started, time.process_time() - cpu_started
        print(
            f"epoch {epoch}: loss {total / steps:.4f}, validation accuracy {score:.4f}, "
            f"{elapsed:.0f} s ({cpu:.0f} s CPU)",
            flush=True,
        )
    return network


def fit_temperature(scores: Tensor, labels: Tensor) -> float:
    """The softmax temperature under which the labels are likeliest."""
    candidates = torch.logspace(-2, 0, 400)
    losses = torch.stack([functional.cross_entropy(scores / t, labels) for t in candidates])
    return float(candidates[losses.argmin()])


def export(model: Probabilities, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        model.eval(),
        (torch.zeros(2, 1, FACE_SIZE, FACE_SIZE),),
        path,
        input_names=["faces"],
        output_names=["probabilities"],
        dynamic_axes={"faces": {0: "N"}, "probabilities": {0: "N"}},
        opset_version=17,
        dynamo=False,
    )


def run_exported(path: Path, pixels: Tensor) -> Tensor:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    runtime = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    outputs = [runtime.run(None, {"faces": batch.numpy()})[0] for batch in pixels.split(BATCH_SIZE)]
    return torch.from_numpy(np.concatenate(outputs))


def report(title: str, path: Path, faces: Faces) -> None:
    probabilities = run_exported(path, faces.pixels)
    print(
        f"{title}: accuracy {accuracy(probabilities, faces.labels):.4f} on {len(faces.labels)} "
        f"faces, mean confidence {probabilities.amax(1).mean():.4f}"
    )
    for label, expression in enumerate(EXPRESSIONS):
        chosen = faces.labels == label
        score = accuracy(probabilities[chosen], faces.labels[chosen])
        print(f"  {expression:<9}{score:.4f} on {int(chosen.sum())}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="folder with the FER2013 sheets")
    parser.add_argument("--output", type=Path, default=MODEL, help="ONNX file to write")
    parser.add_argument(
        "--checkpoint",
        type=Path,
        default=Path("expression.pt"),
        help="where the weights are saved after each epoch",
    )
    parser.add_argument(
        "--export-only", action="store_true", help="export the checkpoint without training"
    )
    parser.add_argument("--epochs", type=int, default=34)
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(arguments.seed)
    training, validation = hold_out(read_faces(arguments.data, "train"))
    if arguments.export_only:
        network = CapsuleNetwork()
        network.load_state_dict(torch.load(arguments.checkpoint, weights_only=True))
    else:
        network = train(training, validation, arguments.epochs, arguments.checkpoint)

    scores = capsule_lengths(network, validation.pixels)
    temperature = fit_temperature(scores, validation.labels)
    export(Probabilities(network, temperature), arguments.output)
    torch.testing.assert_close(
        run_exported(arguments.output, validation.pixels),
        (scores / temperature).softmax(1),
        atol=1e-3,
        rtol=0,
    )
    size = arguments.output.stat().st_size
    print(f"wrote {arguments.output}: {size} bytes, temperature {temperature:.4f}")
    report("validation", arguments.output, validation)
    report("test", arguments.output, read_faces(arguments.data, "test"))


if __name__ == "__main__":
    main()
