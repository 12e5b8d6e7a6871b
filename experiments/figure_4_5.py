"""Figure 4.5: T-SVG's returns for each truncation and discount."""

from cra.cli import binary
from experiments import tsvg_sweeps


def main(experiment: binary.Experiment) -> None:
    tsvg_sweeps.draw_grid(experiment, "figure_4_5.png", "eval_return", log=False)


if __name__ == "__main__":
    binary.run(main, seeds=16)
