"""The capsule network for facial expressions of the `affect` method.

The layer order is Ghosh and Dhall's ("Role of Group Level Affect to Find the Most Influential
Person in Images"). They give no layer sizes; these are small enough to train on one CPU core.
"""

import torch
from torch import Tensor, nn

EXPRESSIONS = ("angry", "disgust", "fear", "happy", "neutral", "sad", "surprise")
FACE_SIZE = 48
PRIMARY_DIMENSIONS = 8
CLASS_DIMENSIONS = 16
ROUTING_ROUNDS = 3
RECONSTRUCTION_SIZE = 24
RECONSTRUCTION_WEIGHT = 0.0005


def squash(vectors: Tensor) -> Tensor:
    """Shrink vectors along the last axis to a length below one, keeping their direction."""
    squared = vectors.square().sum(-1, keepdim=True)
    return vectors * ((squared + 1e-8).sqrt() / (1 + squared))


def lengths(capsules: Tensor) -> Tensor:
    return (capsules.square().sum(-1) + 1e-8).sqrt()


def standardise(faces: Tensor) -> Tensor:
    """Centre and scale each 0-255 face. The added grey level keeps a flat image finite."""
    centred = faces - faces.mean((2, 3), keepdim=True)
    return centred / (centred.square().mean((2, 3), keepdim=True) + 1).sqrt()


def convolution(
    inputs: int, outputs: int, *, kernel: int = 3, stride: int = 1, pool: bool = False
) -> nn.Sequential:
    """Pooling comes before the normalisation, which then has a quarter of the work."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False),
        nn.MaxPool2d(2) if pool else nn.Identity(),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class PrimaryCapsules(nn.Module):
    """An unpadded convolution, read as `types` capsules at each of its positions."""

    def __init__(self, inputs: int, types: int, kernel: int, side: int) -> None:
        super().__init__()
        self.count = types * (side - kernel + 1) ** 2
        self.convolution = nn.Conv2d(inputs, types * PRIMARY_DIMENSIONS, kernel, bias=False)
        self.normalisation = nn.BatchNorm2d(types * PRIMARY_DIMENSIONS)

    def forward(self, features: Tensor) -> Tensor:
        poses = self.normalisation(self.convolution(features)).permute(0, 2, 3, 1)
        return squash(poses.reshape(-1, self.count, PRIMARY_DIMENSIONS))


class ClassCapsules(nn.Module):
    """One capsule per expression, by routing by agreement (Sabour, Frosst and Hinton, 2017)."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        shape = (inputs, PRIMARY_DIMENSIONS, len(EXPRESSIONS) * CLASS_DIMENSIONS)
        self.weight = nn.Parameter(0.1 * torch.randn(shape))

    def forward(self, primary: Tensor) -> Tensor:
        votes = (primary.transpose(0, 1) @ self.weight).reshape(
            self.weight.shape[0], -1, len(EXPRESSIONS), CLASS_DIMENSIONS
        )
        # Only the last round carries gradients.
        fixed = votes.detach()
        agreement = torch.zeros_like(fixed[..., :1])
        for _ in range(ROUTING_ROUNDS - 1):
            capsules = squash((agreement.softmax(2) * fixed).sum(0))
            agreement = agreement + (fixed * capsules).sum(-1, keepdim=True)
        return squash((agreement.softmax(2) * votes).sum(0))


class CapsuleNetwork(nn.Module):
    """Grey 0-255 faces [N, 1, 48, 48] to class capsules [N, 7, 16]."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            convolution(1, 24, kernel=5, stride=2),  # 24 x 24
            convolution(24, 32, pool=True),  # 12 x 12
            convolution(32, 64),
            convolution(64, 64, pool=True),  # 6 x 6
            convolution(64, 128),
            convolution(128, 128, pool=True),  # 3 x 3
            nn.Dropout(0.1),
        )
        self.parts = PrimaryCapsules(128, types=8, kernel=2, side=3)
        self.whole = PrimaryCapsules(128, types=16, kernel=3, side=3)
        self.classes = ClassCapsules(self.parts.count + self.whole.count)

    def forward(self, faces: Tensor) -> Tensor:
        features = self.trunk(standardise(faces))
        return self.classes(torch.cat([self.parts(features), self.whole(features)], 1))

    def scores(self, faces: Tensor) -> Tensor:
        """Capsule lengths [N, 7], averaged over each face and its mirror image."""
        both = lengths(self(torch.cat([faces, faces.flip(3)])))
        return both.reshape(2, -1, len(EXPRESSIONS)).mean(0)


class Decoder(nn.Module):
    """Redraws a face, at half size, from the capsule of its true class. For training only."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(len(EXPRESSIONS) * CLASS_DIMENSIONS, 128),
            nn.ReLU(inplace=True),
            nn.Linear(128, RECONSTRUCTION_SIZE**2),
            nn.Sigmoid(),
        )

    def forward(self, capsules: Tensor, present: Tensor) -> Tensor:
        return self.layers((capsules * present.unsqueeze(-1)).flatten(1))


class Probabilities(nn.Module):
    """The exported model: a softmax over the capsule lengths."""

    def __init__(self, network: CapsuleNetwork, temperature: float) -> None:
        super().__init__()
        self.network = network
        self.temperature = temperature

    def forward(self, faces: Tensor) -> Tensor:
        return (self.network.scores(faces) / self.temperature).softmax(1)


def margin_loss(capsules: Tensor, present: Tensor) -> Tensor:
    """Push the capsule marked in the one-hot `present` above 0.9 and the others below 0.1."""
    length = lengths(capsules)
    too_short = (0.9 - length).relu().square()
    too_long = (length - 0.1).relu().square()
    return (present * too_short + 0.5 * (1 - present) * too_long).sum(1).mean()


def reconstruction_loss(redrawn: Tensor, faces: Tensor) -> Tensor:
    target = nn.functional.avg_pool2d(faces, FACE_SIZE // RECONSTRUCTION_SIZE).flatten(1) / 255
    return RECONSTRUCTION_WEIGHT * (redrawn - target).square().sum(1).mean()
