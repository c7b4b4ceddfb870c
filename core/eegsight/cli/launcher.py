"""Starting the Streamlit app, from a checkout or an installed wheel."""

import os
import subprocess
import sys
from pathlib import Path

from eegsight.installation import app_folder


def launch(studies: list[Path], port: int | None, browser: bool) -> None:
    if studies:
        from eegsight.study.schema import read_manifest

        for study in studies:
            read_manifest(study)
    # Streamlit reads the theme and the privacy settings from .streamlit/ beside the script.
    command = [sys.executable, "-m", "streamlit", "run", str(app_folder() / "app.py")]
    if port is not None:
        command += ["--server.port", str(port)]
    if not browser:
        command += ["--server.headless", "true"]
    if os.environ.get("EEGSIGHT_PUBLIC") == "1":  # A traceback would show the server's paths.
        command += ["--client.showErrorDetails", "none"]
    command += ["--", *(str(study.resolve()) for study in studies)]
    if os.name == "posix":
        os.execv(sys.executable, command)  # Signals then reach the server itself.
    sys.exit(subprocess.call(command))
