"""`liverflow train`"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from statistics import mean

from liverflow.cli.common import (
    add_json_argument,
    add_method_argument,
    add_settings_argument,
    label_list,
    positive_integer,
    print_json,
    progress_bar,
    whole_number,
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=Path,
        metavar="DATA",
        help="a folder of accepted results, or one with images/ and labels/, or nnU-Net's layout",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", required=True, help="the model to write")
    add_method_argument(parser)
    add_settings_argument(parser)
    parser.add_argument(
        "--label",
        type=label_list,
        default=[1],
        metavar="LIST",
        help="the labels that make up the liver, such as 1,2 (default: 1)",
    )
    parser.add_argument(
        "--start",
        default="shipped",
        metavar="FROM",
        help="shipped (default), open or a model file to fine-tune; scratch; or imagenet, a 47 MB download",
    )
    parser.add_argument(
        "--steps", type=positive_integer, metavar="N", help="how many steps to train the network for"
    )
    parser.add_argument(
        "--hold-back",
        type=whole_number,
        metavar="N",
        help="how many scans to keep out of training and score on (default: a fifth)",
    )
    parser.add_argument(
        "--seed",
        type=whole_number,
        default=0,
        metavar="N",
        help="the seed for all random choices (default: 0)",
    )
    add_json_argument(parser)


def run(arguments: Namespace) -> int:
    from liverflow.training.runs import Plan, beats_parent, train

    plan = Plan(
        method=arguments.method or ("network" if arguments.settings is None else "waterflow"),
        settings=arguments.settings,
        label=arguments.label,
        start=arguments.start,
        steps=arguments.steps,
        seed=arguments.seed,
        hold_back=arguments.hold_back,
    )
    with progress_bar("Training") as progress:
        scores = train(arguments.data, arguments.output, plan, progress=progress)
    for score in scores:
        before = "" if score.dice_before is None else f" ({score.dice_before:.3f} before fine-tuning)"
        print(f"held back {score.name}: Dice {score.dice:.3f}{before}")
    print(
        f"mean Dice {mean(s.dice for s in scores):.3f}"
        if scores
        else "no scan was held back, so the model has no score"
    )
    if (is_better := beats_parent(scores)) is not None:
        gains = sum(score.dice > (score.dice_before or 0) for score in scores)
        parents_dice = mean(score.dice_before or 0 for score in scores)
        print(
            f"the new model {'beats' if is_better else 'does not beat'} its parent, whose mean Dice is "
            f"{parents_dice:.3f}; it is better on {gains} of {len(scores)} scans"
        )
    print(f"saved {arguments.output}")
    if arguments.json:
        held_back = list(map(asdict, scores))
        print_json(
            arguments, {"model": str(arguments.output), "held_back": held_back, "beats_parent": is_better}
        )
    return 0
