"""Figure 4.6: T-SVG's gradient norms for each truncation and discount."""

from cra.cli import binary
from experiments import tsvg_sweeps


def main(experiment: binary.Experiment) -> None:
    tsvg_sweeps.draw_grid(experiment, "figure_4_6.png", "grad_norm", log=True)


if __name__ == "__main__":
    binary.run(main, seeds=16)
