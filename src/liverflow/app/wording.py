"""Messages and advice for the app's users, who have no terminal.

The rest of liverflow names commands and their options. Each such phrase is given the page's way here.
"""

import re

_PHRASES = {
    # The series
    r" \(`liverflow inspect` lists them\)": " (Options lists them)",
    r"take it with --series": "choose it under Options",
    r"choose with --series, or run `liverflow batch`": "add each by itself",
    # The patient's size
    r"give --weight\b": "enter the weight under Options",
    r"which --weight corrects": "which you can correct under Options",
    r"Give --height and --weight": "Enter the height and the weight under Options",
    r"Give --height in cm and --weight in kg": "Enter the height in cm and the weight in kg under Options",
    # Structures and operations
    r"but --resect needs": "but an operation needs",
    r"but --structures needs": "but finding further structures needs",
    r"name the graft with --resect, or supply a remnant": "choose an operation under Options",
    r"the one that --resect names": "the one that the operation leaves",
    r"To use --resect instead, give that label the role `liver`": "To use the operation instead, erase it",
    r"draw the remnant or the segments yourself, and give them to `liverflow measure`": (
        "move the segments' boundaries onto the veins with Boundary, and disregard the absent segments"
    ),
    # Masks that another program has saved in the workspace
    r", and choose the liver's label with --label": "",
    r", or give its label a --role": "",
    r"add it with --role": "add it with Pour or Brush",
    r": say what it is with --role": "",
    r"If that is a correction, run `liverflow history .*": (
        "If that is a correction, save it in place of liver.nii.gz in the result's folder. "
        "If it is not, move it out of that folder."
    ),
    r"save or discard them in `liverflow review`": "save or discard them first",
    # Other models, and files that have gone
    r"Run it again with `--method network`, which is more accurate, or correct this mask": (
        "Correct this mask, or remove the scan and add it again"
    ),
    r"--redo segments it again": "To segment it again, remove the scan and add it again",
    r"Put the file back and run the command again, or give its new path": "Add the scan again with its maps",
}


def for_the_app(message: str) -> str:
    for phrase, instead in _PHRASES.items():
        message = re.sub(phrase, instead, message)
    return message
