"""`serve`. Given a method or a profile, it serves that to every project."""

import logging
from argparse import Namespace

from maincharacter.cli.options import make_engine
from maincharacter_labelstudio.client.connection import backend_password
from maincharacter_labelstudio.client.studio import Studio
from maincharacter_labelstudio.commands.shared import images_for
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.server import guard, protocol


def run(options: Namespace) -> None:
    guard.check_binding(options.host, password := backend_password())
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("maincharacter_labelstudio").setLevel(logging.INFO)
    studio, follows = Studio(options.url), not (options.method or options.profile)
    images = images_for(studio, options)
    predictor = Predictor(studio, make_engine(options), options.state, images, follows)
    protocol.serve(predictor, options.host, options.port, password, options.expert)
