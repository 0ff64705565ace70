"""`adjudicate`."""

from argparse import Namespace

from maincharacter_labelstudio.client.studio import Studio
from maincharacter_labelstudio.review.disputes import offer
from maincharacter_labelstudio.review.memory import Memory
from maincharacter_labelstudio.review.reviews import fetch_reviews


def run(options: Namespace) -> None:
    studio = Studio(options.url)
    project = studio.project(options.project)
    reviews = fetch_reviews(studio, project, not options.quiet)
    count, tab = offer(studio, project, reviews, Memory.of(project.label_config).variables)
    if not count:
        print("The annotators are tied on no photo.")
        return
    print(f"{count} photos have a tie. Logged in as {studio.user()}, open {tab}")
    print("Each row opens your draft. Click the boxes marked 0.50, settle them, and submit.")
