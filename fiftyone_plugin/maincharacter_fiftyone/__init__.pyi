from .actions.compute import compute_main_characters as compute_main_characters
from .actions.correcting import add_codebook as add_codebook
from .actions.correcting import import_labels as import_labels
from .actions.label_studio import load_from_label_studio as load_from_label_studio
from .actions.label_studio import send_to_label_studio as send_to_label_studio
from .actions.model import MainCharacterModel as MainCharacterModel
from .actions.report import report_main_characters as report_main_characters
from .actions.search import code_main_characters as code_main_characters
from .actions.search import embed_main_characters as embed_main_characters
from .actions.search import find_main_characters as find_main_characters
from .actions.tables import load_main_characters as load_main_characters
from .actions.tables import save_corrections as save_corrections
from .actions.tuning import fit_main_characters as fit_main_characters
from .actions.tuning import rescore_main_characters as rescore_main_characters
from .evaluation import evaluate_main_characters as evaluate_main_characters
from .evaluation import label_agreement as label_agreement
from .store.following import update_main_characters as update_main_characters
from .store.reading import people_table as people_table

PLUGIN: str
PANEL: str
