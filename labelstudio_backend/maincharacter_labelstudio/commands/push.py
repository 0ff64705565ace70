"""`push`. The project keeps the model that it is given."""

from argparse import Namespace

from maincharacter_labelstudio.client.connection import show_version
from maincharacter_labelstudio.client.studio import Project, Studio
from maincharacter_labelstudio.commands.shared import model_options, predictor_for
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.predict.push import push
from maincharacter_labelstudio.review.projects import destination


def run(options: Namespace) -> None:
    studio = Studio(options.url)
    target = destination(studio, project_id=options.project, **model_options(options))
    predictor = predictor_for(studio, options, target.memory)
    pre_annotate(predictor, target.open(), not options.quiet)


def pre_annotate(predictor: Predictor, project: Project, progress: bool, show: bool = True) -> None:
    tally, model = push(predictor, project, progress), predictor.active(project.uid)
    print(f"Tasks, for {model.version}: {tally}")
    if model.caveat:
        print(model.caveat)
    has_any = tally.counts["predicted"] or tally.counts["predicted before"]
    if show and has_any and (note := show_version(predictor.studio, project, model.version)):
        print(note)
