"""Similarity Field Theory: fields and fibres, their evolution, networks as fields, and rankings from pairs."""

from formal.similarity.comparisons import Comparisons
from formal.similarity.evolution import State, cluster_points, confinement, separation, stability, trajectory, tube
from formal.similarity.fields import SimilarityField, mixture
from formal.similarity.generation import evolve, generations, intelligence, learning_rate, recontextualisations
from formal.similarity.language_model import LanguageModel
from formal.similarity.networks import (
    Aggregator,
    CalibratedReadout,
    module_activations,
    neuron_fibre,
    next_token_fibre,
    token_fibre,
)
from formal.similarity.probing import Probe, probe
from formal.similarity.ranking import rank
from formal.similarity.reading import read_comparisons
from formal.similarity.results import Ranking

__all__ = [
    "Aggregator",
    "CalibratedReadout",
    "Comparisons",
    "LanguageModel",
    "Probe",
    "Ranking",
    "SimilarityField",
    "State",
    "cluster_points",
    "confinement",
    "evolve",
    "generations",
    "intelligence",
    "learning_rate",
    "mixture",
    "module_activations",
    "neuron_fibre",
    "next_token_fibre",
    "probe",
    "rank",
    "read_comparisons",
    "recontextualisations",
    "separation",
    "stability",
    "token_fibre",
    "trajectory",
    "tube",
]
