"""Run the `uavlai` program in its own process. Its bundled PROJ and GDAL would crash inside QGIS."""

import os
import queue
import re
import shutil
import subprocess
import threading
from pathlib import Path
from typing import IO

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsProcessingException, QgsProcessingFeedback

PROGRAM_SETTING = "UAVLAI_PROGRAM"

# QGIS points these at its own Python, PROJ and GDAL.
_NOT_INHERITED = ("PYTHONHOME", "PYTHONPATH", "PROJ_LIB", "PROJ_DATA", "GDAL_DATA", "GDAL_DRIVER_PATH")
_PROGRESS = re.compile(r"progress ([\d.]+) (.*)")
_MISSING = (
    "The uavlai program was not found. Install it outside QGIS, with Python 3.11 or newer: in a terminal, "
    "in the folder of uavlai's source, run 'pipx install .'. If it is installed already, give its path in "
    "Settings > Options > Processing > Providers > uavlai."
)


def find_program() -> str:
    """The program from the setting, the PATH, or the folder where pipx and uv put programs."""
    chosen = ProcessingConfig.getSetting(PROGRAM_SETTING)
    folders = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path.home() / ".local" / "bin")])
    program = shutil.which(chosen or "uavlai", path=folders)
    if not program:
        raise QgsProcessingException(_MISSING)
    return program


def run_program(words: list[str], feedback: QgsProcessingFeedback) -> bool:
    """Pass on the program's progress and messages. Return False if the user cancelled."""
    environment = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    feedback.pushCommandInfo(subprocess.list2cmdline(["uavlai", *words]))
    process = subprocess.Popen(
        [find_program(), *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env={**environment, "UAVLAI_PROGRESS": "lines", "PYTHONIOENCODING": "utf-8"},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    lines: queue.Queue[str] = queue.Queue()
    reader = threading.Thread(target=_read_lines, args=(process.stdout, lines))
    reader.start()
    said, stage = [], ""
    while reader.is_alive() or not lines.empty():
        if feedback.isCanceled():
            _stop(process)
            return False
        try:
            line = lines.get(timeout=0.1)
        except queue.Empty:
            continue
        if progress := _PROGRESS.fullmatch(line):
            feedback.setProgress(100 * float(progress[1]))
            if progress[2] != stage:
                feedback.setProgressText(stage := progress[2])
        elif line:
            said.append(line)
            feedback.pushInfo(line)
    if process.wait():
        text = "\n".join(said[-20:]) or f"uavlai stopped with code {process.returncode}."
        raise QgsProcessingException(re.split(r"^Error: ", text, maxsplit=1, flags=re.MULTILINE)[-1])
    return True


def _read_lines(stream: IO[str], lines: queue.Queue) -> None:
    with stream:
        for line in stream:
            lines.put(line.rstrip())


def _stop(process: subprocess.Popen) -> None:
    # An interrupt would be ignored where QGIS was started in the background.
    process.terminate()
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
