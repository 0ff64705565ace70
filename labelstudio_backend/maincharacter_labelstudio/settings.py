"""Names and defaults that the command's help shows, so nothing heavy is imported here."""

URL_VARIABLE = "LABEL_STUDIO_URL"
TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"
PASSWORD_VARIABLE = "MAINCHARACTER_BACKEND_PASSWORD"
STATE_VARIABLE = "MAINCHARACTER_STATE"
DATA_VARIABLE = "LABEL_STUDIO_BASE_DATA_DIR"  # Label Studio's own

DEFAULT_URL = "http://localhost:8080"
DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 9090
BACKEND_USER = "maincharacter"
DEFAULT_BLIND = 0.2
TOKEN_REFUSED = 424  # the backend's status when Label Studio does not take its token
