"""Draws a detector's boxes beside the true ones, and its average precision."""

import pandas as pd
from matplotlib.figure import Figure

from crossground.data.annotations.named_boxes import CORNERS
from crossground.data.pictures.images import load_image
from crossground.errors import counted
from crossground.localization.detection.summary import CHOSEN, ZERO_SHOT
from crossground.reporting.figures.drawing import with_boxes
from crossground.reporting.figures.style import grouped_bars, legend_below, new_figure

PANELS, WORDS = 4, {ZERO_SHOT: "Zero-shot", CHOSEN: "Exported"}


def detections_figure(
    images: pd.DataFrame, truth: pd.DataFrame, found: pd.DataFrame, run: str
) -> Figure:
    if images.empty:
        return _untested_figure()
    images = images.sort_values(
        "image_id", key=lambda ids: ~ids.isin(truth["image_id"]), kind="stable"
    )
    kept = found[found["score"] >= 0.5]
    names = sorted({*truth["name"], *found["name"]})
    rows = {"True": truth} | {
        word: kept[kept["method"] == method] for method, word in WORDS.items()
    }
    figure, grid = new_figure(
        f"The first test pictures with boxes: {run}", 3, min(PANELS, len(images)), (3, 2.4)
    )
    for image, column in zip(images.itertuples(), grid.T, strict=False):
        picture = load_image(image.path, (image.width, image.height))
        for (word, boxes), axes in zip(rows.items(), column, strict=True):
            shown = boxes[boxes["image_id"] == image.image_id]
            axes.imshow(
                with_boxes(
                    picture,
                    list(zip(shown["name"], shown[CORNERS].to_numpy(), strict=True)),
                    1,
                    names,
                )
            )
            axes.set(
                title=f"{word}: {counted(len(shown), 'box', 'boxes')}",
                xticks=[],
                yticks=[],
                frame_on=False,
            )
    return figure


def precision_figure(metrics: pd.DataFrame) -> Figure:
    overall = metrics[metrics["name"].isna() & (metrics["metric"] == "ap50")]
    if overall.empty:
        return _untested_figure()
    values = 100 * overall.pivot_table("value", ["dataset", "features"], "method")
    figure, grid = new_figure("Boxes found", 1, 1, (3 + 1.5 * len(values), 2.6))
    grouped_bars(
        grid[0, 0],
        list(map(", ".join, values.index)),
        {word: values[method] for method, word in WORDS.items()},
    )
    grid[0, 0].set(ylabel="AP50 (%)", ylim=(0, 100))
    legend_below(figure, grid[0, 0])
    return figure


def _untested_figure() -> Figure:
    figure, grid = new_figure("No picture has checked boxes to test on", 1, 1, (5.5, 0.2))
    grid[0, 0].set_axis_off()
    return figure
