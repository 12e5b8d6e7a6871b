"""The parts of `experiments.benchmark`: timing, and the peers that it compares with."""
