"""The network, as a function of one flat vector of weights and a matrix of packed frames."""

from casa.model.network import Network

__all__ = ["Network"]
