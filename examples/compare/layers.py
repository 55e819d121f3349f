"""Code for the formulas of layers.claims. Only `attention` is right."""

import numpy as np


def probabilities(x):
    weights = np.exp(x)  # overflows
    return weights / weights.sum()


def rms_norm(x, gain):
    return gain * x / (np.sqrt(np.mean(x**2)) + 1e-6)  # the epsilon belongs under the root


def attention(Q, K, V):
    scores = Q @ K.T / np.sqrt(Q.shape[1])
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True) @ V


def td_loss(value, next, reward):
    return (reward + 0.99 * next - value) ** 2  # with torch, `next` lacks its detach()
