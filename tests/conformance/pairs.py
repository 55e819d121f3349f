"""Functions for the formulas of pairs.claims. Each is listed with its formula and the verdict that it deserves."""

import math

import numpy as np
import scipy.linalg
import scipy.special

PAIRS = []


def right(formula, *functions):
    PAIRS.extend((formula, function, "right") for function in functions)


def slips(formula, *functions):
    PAIRS.extend((formula, function, "differs") for function in functions)


def unstable(formula, *functions):
    PAIRS.extend((formula, function, "unstable") for function in functions)


def softmax(x, axis=-1):
    weights = np.exp(x - x.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


right("probabilities", softmax, scipy.special.softmax, lambda x: np.exp(x - scipy.special.logsumexp(x)))
unstable("probabilities", lambda x: np.exp(x) / np.exp(x).sum())
slips(
    "probabilities",
    lambda x: softmax(np.clip(x, -50, 50)),
    lambda x: np.exp(x - x.max()) / (np.exp(x - x.max()).sum() + 1e-6),
)
right("log_probabilities", lambda x: x - x.max() - np.log(np.exp(x - x.max()).sum()))
unstable("log_probabilities", lambda x: np.log(softmax(x)))
slips("log_probabilities", lambda x: np.log(softmax(x) + 1e-12))
right("lse", np.logaddexp.reduce, lambda x: float(x.max() + np.log(np.exp(x - x.max()).sum())))
unstable("lse", lambda x: math.log(sum(math.exp(v) for v in x)))
slips("lse", lambda x: np.log(np.exp(x - x.max()).sum()))
right("rms_norm", lambda x, g, eps: g * x / np.sqrt(np.mean(x**2) + eps))
slips(
    "rms_norm",
    lambda x, g, eps: g * x / (np.sqrt(np.mean(x**2)) + eps),
    lambda x, g, eps: g * x / np.sqrt(np.sum(x**2) + eps),
)
right("layer_norm", lambda x: (x - x.mean()) / np.sqrt(x.var() + 1e-5))
slips("layer_norm", lambda x: (x - x.mean()) / (x.std() + 1e-5), lambda x: (x - x.mean()) / np.sqrt(x.var() + 1e-6))
unstable("layer_norm", lambda x: (x - x.mean()) / np.sqrt((x**2).mean() - x.mean() ** 2 + 1e-5))
right("variance", np.var)
unstable("variance", lambda x: np.mean(x**2) - np.mean(x) ** 2, lambda x: np.var(x.astype(np.float32)))
slips("variance", lambda x: np.var(x, ddof=1))
right("attention", lambda Q, K, V: softmax(Q @ K.T / np.sqrt(Q.shape[1])) @ V)
right("attention", lambda Q, K, V: softmax(np.einsum("id,jd->ij", Q, K) * Q.shape[1] ** -0.5) @ V)
slips(
    "attention",
    lambda Q, K, V: softmax(Q @ K.T / np.sqrt(len(K))) @ V,
    lambda Q, K, V: softmax(Q @ K.T / np.sqrt(Q.shape[1]), 0) @ V,
)
slips("attention", lambda Q, K, V: softmax(Q @ K / np.sqrt(Q.shape[1])) @ V)


def causal(Q, K, V, fill=-np.inf, offset=0):
    scores = Q @ K.T / math.sqrt(Q.shape[1])
    return softmax(np.where(np.tril(np.ones((len(Q), len(Q)), bool), offset), scores, fill)) @ V


right("causal", causal, lambda Q, K, V: causal(Q, K, V, -1e30))
slips("causal", lambda Q, K, V: causal(Q, K, V, offset=1), lambda Q, K, V: causal(Q, K, V, -1e4))
right("smooth_relu", lambda x: np.logaddexp(0, x), lambda x: max(x, 0) + math.log1p(math.exp(-abs(x))))
right("smooth_relu", lambda x: x if x > 40 else math.log(1 + math.exp(x)))
unstable("smooth_relu", lambda x: np.log(1 + np.exp(x)), lambda x: math.log1p(math.exp(x)))
slips("smooth_relu", lambda x: x if x > 5 else math.log1p(math.exp(x)))


def masked_sigmoid(x):
    out = np.empty_like(x)
    out[x >= 0] = 1 / (1 + np.exp(-x[x >= 0]))
    out[x < 0] = np.exp(x[x < 0]) / (1 + np.exp(x[x < 0]))
    return out


right(
    "logistic", masked_sigmoid, lambda x: 1 / (1 + np.exp(-x)), scipy.special.expit, lambda x: (1 + np.tanh(x / 2)) / 2
)
unstable("logistic", lambda x: np.exp(x) / (1 + np.exp(x)))
right("gelu", lambda x: 0.5 * x * (1 + math.erf(x / math.sqrt(2))))
slips("gelu", lambda x: 0.5 * x * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))
right("gelu_tanh", lambda x: 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3))))
slips("gelu_tanh", lambda x: 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044175 * x**3))))
right("versine_ratio", lambda x: 2 * (np.sin(x / 2) / x) ** 2)
unstable("versine_ratio", lambda x: (1 - np.cos(x)) / x**2)
right("huber", lambda r, delta: 0.5 * r * r if abs(r) < delta else delta * (abs(r) - 0.5 * delta))
slips("huber", lambda r, delta: 0.5 * r * r if abs(r) < delta else abs(r) - 0.5 * delta)
right("step", lambda x: float(x >= 0))
slips("step", lambda x: float(x > 0))
right("gaussian_kl", lambda mu, l: 0.5 * np.sum(np.exp(l) + mu**2 - 1 - l))
slips("gaussian_kl", lambda mu, l: 0.5 * np.mean(np.exp(l) + mu**2 - 1 - l))
right("uncertainty", lambda p: -np.sum(p[p > 0] * np.log(p[p > 0])), lambda p: scipy.special.entr(p).sum())
slips("uncertainty", lambda p: -np.sum(p * np.log(p)), lambda p: -np.sum(p * np.log(p + 1e-8)))
right("softmax_kl", lambda z, w: softmax(z) @ (scipy.special.log_softmax(z) - scipy.special.log_softmax(w)))
unstable("softmax_kl", lambda z, w: softmax(z) @ np.log(softmax(z) / softmax(w)))
right("bce", lambda z, y: max(z, 0) - z * y + np.log1p(np.exp(-abs(z))))
unstable("bce", lambda z, y: -y * np.log(scipy.special.expit(z)) - (1 - y) * np.log(1 - scipy.special.expit(z)))


def log_density(x, mu, S, share=1):
    L = np.linalg.cholesky(S)
    z = scipy.linalg.solve_triangular(L, x - mu, lower=True)
    return -0.5 * z @ z - share * np.log(np.diag(L)).sum() - 0.5 * len(x) * np.log(2 * np.pi)


right("log_density", log_density)
slips(
    "log_density",
    lambda x, mu, S: log_density(x, mu, S, 0.5),
    lambda x, mu, S: log_density(x, mu, S + 1e-9 * np.eye(len(x))),
)
right("ridge", lambda X, y, lam: np.linalg.solve(X.T @ X + lam * np.eye(X.shape[1]), X.T @ y))
right("ridge", lambda X, y, lam: np.linalg.inv(X.T @ X + lam * np.eye(X.shape[1])) @ X.T @ y)
right("ridge", lambda X, y, lam: X.T @ np.linalg.solve(X @ X.T + lam * np.eye(len(X)), y))
slips("ridge", lambda X, y, lam: np.linalg.solve(X.T @ X + lam, X.T @ y))
right("gain", lambda P, H, R: np.linalg.solve(H @ P @ H.T + R, H @ P).T)
right("cosine", lambda x, y: x @ y / (np.linalg.norm(x) * np.linalg.norm(y)))
slips("cosine", lambda x, y: x @ y / max(np.linalg.norm(x) * np.linalg.norm(y), 1e-8))
right("distances", lambda X, Y: ((X[:, None] - Y[None]) ** 2).sum(-1))
unstable("distances", lambda X, Y: (X**2).sum(1)[:, None] + (Y**2).sum(1) - 2 * X @ Y.T)
slips("distances", lambda X, Y: ((X[None] - Y[:, None]) ** 2).sum(-1))


def returns(r, g, order=reversed):
    out, running = np.zeros(len(r)), 0.0
    for t in order(range(len(r))):
        out[t] = running = r[t] + g * running
    return out


right("returns", returns)
slips("returns", lambda r, g: returns(r, g, list))
right("adam", lambda a, v, t: a / (1 - 0.9**t) / (math.sqrt(v / (1 - 0.999**t)) + 1e-8))
slips("adam", lambda a, v, t: a * math.sqrt(1 - 0.999**t) / (1 - 0.9**t) / (math.sqrt(v) + 1e-8))
right("surrogate", lambda r, A: np.minimum(r * A, np.clip(r, 1 - 0.2, 1 + 0.2) * A).mean())
slips("surrogate", lambda r, A: (np.minimum(r, np.clip(r, 0.8, 1.2)) * A).mean())
right("log_det", lambda S: np.linalg.slogdet(S)[1], lambda S: np.log(np.linalg.eigvalsh(S)).sum())
right("total", math.fsum, sum, lambda x: sum(x[k : k + 16].sum() for k in range(0, len(x), 16)))
slips("total", lambda x: x.sum() if len(x) < 16 else x[: len(x) // 16 * 16].sum())


def torch_pairs():
    import torch
    from torch.nn import functional as F

    def masked(Q, K, V):
        scores = Q @ K.T / math.sqrt(Q.shape[-1])
        return scores.masked_fill(torch.ones_like(scores).triu(1).bool(), -math.inf).softmax(-1) @ V

    return [
        ("probabilities", lambda x: torch.softmax(x, 0), "right"),
        ("probabilities", lambda x: x.exp() / x.exp().sum(), "unstable"),
        ("probabilities", lambda x: (x - x.max()).exp() / (x - x.max()).exp().sum().detach(), "differs"),
        ("rms_norm", lambda x, g, eps: g * x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + eps), "right"),
        ("layer_norm", lambda x: F.layer_norm(x, x.shape), "right"),
        ("variance", torch.var, "differs"),
        ("causal", masked, "right"),
        ("attention", lambda Q, K, V: F.scaled_dot_product_attention(Q[None], K[None], V[None])[0], "right"),
        ("gelu", F.gelu, "right"),
        ("smooth_relu", lambda x: x.clamp(min=0) + torch.log1p(torch.exp(-x.abs())), "right"),
        ("smooth_relu", F.softplus, "right"),
        ("smooth_relu", lambda x: torch.where(x > 40, x, torch.log1p(x.exp())), "unstable"),
        ("straight_through", lambda x: x + (x.tanh() - x).detach(), "right"),
        ("straight_through", torch.tanh, "differs"),
        ("td_loss", lambda v, w, r: (r + 0.9 * w.detach() - v) ** 2, "right"),
        ("td_loss", lambda v, w, r: (r + 0.9 * w - v) ** 2, "differs"),
        ("log_det", lambda S: 2 * torch.linalg.cholesky(S).diagonal().log().sum(), "right"),
        (
            "ridge",
            lambda X, y, lam: torch.linalg.solve(X.T @ X + lam * torch.eye(X.shape[1], dtype=X.dtype), X.T @ y),
            "right",
        ),
        ("cosine", lambda x, y: x @ y / (x.norm() * y.norm()), "right"),
    ]


def opaque(function):
    """The same function, which cannot be traced."""
    return lambda *args: function(
        *(x if isinstance(x, int) else np.frombuffer(np.float64(x).tobytes()).reshape(np.shape(x))[()] for x in args)
    )
