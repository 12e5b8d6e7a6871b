"""What the bootstraps of reports and of audits share."""

import numpy as np
from scipy import special


def expanded_tail(samples: int, level: float = 0.95) -> float:
    """The share of resamples to leave out on each side, by Hesterberg's expanded percentiles.

    The plain ones are too narrow for few samples, so they are widened from the normal
    distribution's to Student's.
    """
    stretch = np.sqrt(samples / (samples - 1))
    return float(special.ndtr(stretch * special.stdtrit(samples - 1, (1 - level) / 2)))
