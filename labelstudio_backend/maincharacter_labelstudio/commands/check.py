"""`check`."""

from argparse import Namespace

from maincharacter_labelstudio.check import check
from maincharacter_labelstudio.client.connection import backend_password
from maincharacter_labelstudio.client.studio import Studio
from maincharacter_labelstudio.commands.shared import images_for

EXIT_FAILED = 1


def run(options: Namespace) -> int:
    images, status = images_for(Studio(options.url), options), 0
    for finding in check(images, options.project, options.backend, backend_password()):
        print(finding, flush=True)
        status = status if finding.ok else EXIT_FAILED
    return status
