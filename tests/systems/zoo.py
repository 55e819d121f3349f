"""Small torch models, each wired correctly and with slips that keep every shape valid."""

import torch
import torch.nn.functional as F
from torch import nn

B, T, D, H = 3, 6, 24, 4
W = D // H  # equal to T, so that a forgotten transpose still runs

CASES = []


class Net(nn.Module):
    """Runs a function, whose layers are made when it first asks for them."""

    def __init__(self, function, slip):
        super().__init__()
        self.function, self.slip, self.layers = function, slip, nn.ModuleDict()

    def layer(self, name, make):
        if name not in self.layers:
            self.layers[name] = make()
        return self.layers[name]

    def linear(self, name, x, width=D):
        return self.layer(name, lambda: nn.Linear(x.shape[-1], width))(x)

    def table(self, name, *shape):
        return self.layer(name, lambda: nn.ParameterList([torch.randn(*shape)]))[0]

    def forward(self, x, mask):
        return self.function(self, x, mask, self.slip)


def build(function, slip):
    torch.manual_seed(0)
    inputs = torch.randn(B, T, D), torch.ones(B, T, dtype=torch.long)
    net = Net(function, slip)
    net(*inputs)
    return net.eval(), inputs


def case(*fine, causal=False, **slips):
    """Registers a model, its harmless variants, and for each slip the rules that may report it."""

    def register(function):
        CASES.extend((function, slip, causal, None) for slip in (None, *fine))
        CASES.extend((function, slip, causal, rules.split()) for slip, rules in slips.items())
        return function

    return register


def split(x):
    return x.reshape(B, -1, H, W).transpose(1, 2)


def merge(z):
    return z.transpose(1, 2).reshape(B, -1, D)


def later(diagonal=1):
    return torch.ones(T, T).triu(diagonal).bool()


ANY = "glue uniformity pairing attention"


@case(
    "both_masks", "transposed_form", "by_hand", "sigmoid", "cosine", "talking",
    q_view=ANY, k_view=ANY, v_view=ANY, kv_view=ANY, all_view=ANY, k_reshape=ANY, k_plain=ANY, v_transposed=ANY,
    no_transpose="uniformity", over_heads="attention mask", over_queries="attention mask", over_batch="batch",
    weights_transposed="attention", v_rolled="attention", k_flipped="attention pairing", merge="glue",
    merge_permuted="glue", mask_flipped="pairing", mask_queries="mask", mask_of_first="batch",
    by_hand_queries="attention mask", output_rolled="pairing", one_head_rolled="glue", talking_queries="attention mask",
)  # fmt: skip
def attention(net, x, mask, slip):
    def heads(name):
        y = net.linear(name, x)
        if slip == "no_transpose":
            return y.reshape(B, T, H, W)
        wrong = slip in (f"{name}_view", "all_view") or (slip == "kv_view" and name != "q")
        return y.reshape(B, H, T, W) if wrong else split(y)

    q, k, v = map(heads, "qkv")
    if slip == "no_transpose":
        return x + net.linear("o", ((q @ k.transpose(-1, -2)).softmax(-1) @ v).reshape(B, T, D))
    if slip == "cosine":
        q, k = F.normalize(q, dim=-1), F.normalize(k, dim=-1)
    keys = {"k_reshape": k.reshape(B, H, W, T), "k_plain": k, "k_flipped": k.flip(2).transpose(-1, -2)}.get(
        slip, k.transpose(-1, -2)
    )
    v = {"v_transposed": v.transpose(-1, -2), "v_rolled": v.roll(1, 2)}.get(slip, v)
    scores = (k @ q.transpose(-1, -2)).transpose(-1, -2) if slip == "transposed_form" else q @ keys
    hide = {"mask_flipped": mask.flip(1), "mask_of_first": mask[1:2]}.get(slip, mask) == 0
    if slip in ("mask_queries", "both_masks"):
        scores = scores.masked_fill(hide[:, None, :, None], -1e9)
    if slip != "mask_queries" and not str(slip).endswith("view"):
        scores = scores.masked_fill(hide[:, None, None, :], -1e9)
    axis = {"over_heads": 1, "over_batch": 0}.get(
        slip, 2 if str(slip).endswith("_queries") and slip != "mask_queries" else 3
    )
    weights = scores.sigmoid() if slip == "sigmoid" else scores.softmax(axis)
    if str(slip).startswith("by_hand"):
        weights = scores.exp() / (scores.exp().sum(axis, keepdim=True) + 1e-9)
    if str(slip).startswith("talking"):
        weights = net.linear("talk", weights.permute(0, 2, 3, 1), H).permute(0, 3, 1, 2)
    z = (weights.transpose(-1, -2) if slip == "weights_transposed" else weights) @ v
    if slip == "one_head_rolled":
        z = torch.cat([z[:, :1].roll(1, 2), z[:, 1:]], 1)
    z = {"merge": z.reshape(B, T, D), "merge_permuted": z.permute(0, 3, 1, 2).reshape(B, T, D)}.get(slip, merge(z))
    y = net.linear("o", z)
    return x + (y.roll(1, 1) if slip == "output_rolled" else y)


@case(queries="attention", own_value="attention", sum_queries="attention")
def attention_by_broadcasting(net, x, mask, slip):
    q, k, v = (net.linear(name, x) for name in "qkv")
    scores = net.linear("score", (q[:, :, None] + k[:, None]).tanh(), 1)
    weights = scores.softmax(1 if slip == "queries" else 2)
    return (weights * (v[:, :, None] if slip == "own_value" else v[:, None])).sum(1 if slip == "sum_queries" else 2)


@case(
    "additive", "after_exp", "window", causal=True,
    unmasked="causal", after_softmax="causal", times_zero="causal", strict="causal", one_head="causal", weak="causal",
    padding_on_queries="mask", norm_over_time="causal", shifted_back="causal", flipped="causal",
)  # fmt: skip
def decoder(net, x, mask, slip):
    if slip == "norm_over_time":
        x = x - x.mean(1, keepdim=True)
    q, k, v = (split(net.linear(name, x)) for name in "qkv")
    scores = q @ k.transpose(-1, -2)
    hide = later(0 if slip == "strict" else 1)
    if slip == "window":
        hide = hide | later(3).T
    if slip == "one_head":
        hide = hide & (torch.arange(H) != 2)[:, None, None]
    if slip == "padding_on_queries":
        hide = hide | (mask == 0)[:, None, :, None]
    if slip == "after_exp":
        weights = scores.exp() * ~hide
        weights = weights / weights.sum(-1, keepdim=True)
    else:
        changed = {"additive": scores - 1e4 * hide, "weak": scores - 5.0 * hide, "times_zero": scores * ~hide}
        changed |= {"unmasked": scores, "after_softmax": scores}
        weights = changed.get(slip, scores.masked_fill(hide, -1e9)).softmax(-1)
    y = x + net.linear("o", merge((weights * ~hide if slip == "after_softmax" else weights) @ v))
    return {"shifted_back": F.pad(y[:, 1:], (0, 0, 0, 1)), "flipped": y.flip(1)}.get(slip, y)


@case(causal=True, whole="causal", backwards="causal", over_batch="batch", v_rolled="pairing")
def linear_attention(net, x, mask, slip):
    q, k, v = (F.elu(split(net.linear(name, x))) + 1 for name in "qkv")
    outer = torch.einsum("bhtd,bhte->bhtde", k, v.roll(1, 2) if slip == "v_rolled" else v)
    states = {"whole": outer.sum(2, keepdim=True) + 0 * outer, "backwards": outer.flip(2).cumsum(2).flip(2)}
    state = states.get(slip, outer.cumsum(0 if slip == "over_batch" else 2))
    return x + net.linear("o", merge(torch.einsum("bhtd,bhtde->bhte", q, state)))


@case(k_reshape=ANY, v_flipped=ANY, k_over_features="attention")
def efficient_attention(net, x, mask, slip):
    q, k, v = (split(net.linear(name, x)) for name in "qkv")
    k = k.softmax(3 if slip == "k_over_features" else 2)
    summary = (k.reshape(B, H, W, T) if slip == "k_reshape" else k.transpose(-1, -2)) @ (
        v.flip(2) if slip == "v_flipped" else v
    )
    return x + net.linear("o", merge(q.softmax(-1) @ summary))


@case("dilated", "shifted", not_rolled_back="pairing", wrong_return="pairing", across_items="batch")
def windows(net, x, mask, slip):
    y = x.roll(1, 1) if slip in ("shifted", "not_rolled_back") else x
    y = y.reshape(B, 3, 2, D).transpose(1, 2) if slip in ("dilated", "wrong_return") else y
    y = (y.transpose(0, 1) if slip == "across_items" else y).reshape(B * 2, 3, D)
    q, k, v = (net.linear(name, y) for name in "qkv")
    z = (q @ k.transpose(-1, -2)).softmax(-1) @ v
    z = z.reshape(T, B, D).transpose(0, 1) if slip == "across_items" else z
    z = (z.reshape(B, 2, 3, D).transpose(1, 2) if slip == "dilated" else z).reshape(B, T, D)
    return x + (z.roll(-1, 1) if slip == "shifted" else z)


@case("product", last_axis="attention", product_last_axis="attention", mean_over_batch="batch", wrong_mask="pairing")
def pooling(net, x, mask, slip):
    scores = net.linear("score", x, 1)
    if slip == "wrong_mask":
        return (x * mask.flip(1)[..., None]).sum(1)
    weights = scores.softmax(-1 if str(slip).endswith("last_axis") else 1)
    pooled = (weights.transpose(-1, -2) @ x)[:, 0] if str(slip).startswith("product") else (weights * x).sum(1)
    return net.linear("out", pooled - pooled.mean(0) if slip == "mean_over_batch" else pooled, 2)


@case("summary_token", "learned_queries", "prefix", "first_beside_all", "ends", over_latents="attention")
def special_tokens(net, x, mask, slip):
    extra = net.table("extra", 1, 2, D).expand(B, 2, D)
    if slip == "first_beside_all":
        return x + net.linear("o", torch.cat([net.linear("a", x), x[:, :1].expand(B, T, D)], -1))
    if slip == "ends":
        return net.linear("o", torch.cat([net.linear("a", x[:, 0]), x[:, -1]], -1)) * x[:, 2]
    joined = torch.cat([x.mean(1, keepdim=True) if slip == "summary_token" else extra, x], 1)
    queries = extra if slip in ("learned_queries", "over_latents") else x if slip == "prefix" else joined
    q, k, v = split(net.linear("q", queries)), split(net.linear("k", joined)), split(net.linear("v", joined))
    y = queries + net.linear("o", merge((q @ k.transpose(-1, -2)).softmax(2 if slip == "over_latents" else 3) @ v))
    return y + (net.linear("q2", y) @ net.linear("k2", y).transpose(-1, -2)).softmax(-1) @ y


@case("strided", "flatten", "unfolded", "upsampled", transposed="glue", half_and_half="glue", tiled="pairing")
def patches(net, x, mask, slip):
    if slip == "flatten":
        return net.linear("o", x.flatten(1))
    if slip == "unfolded":
        return x + net.linear("o", torch.cat([F.pad(x, (0, 0, 1, 1))[:, i : i + T] for i in range(3)], -1))
    wrong = {"transposed": x.transpose(-1, -2), "half_and_half": x.reshape(B, T, 2, -1).transpose(1, 2)}
    y = torch.cat([x[:, 0::2], x[:, 1::2]], -1) if slip == "strided" else wrong.get(slip, x).reshape(B, T // 2, 2 * D)
    y = net.linear("o", y)
    if slip in ("upsampled", "tiled"):
        return x + (y.repeat(1, 2, 1) if slip == "tiled" else y.repeat_interleave(2, 1))
    return y + (y @ y.transpose(-1, -2)).softmax(-1) @ y


@case(
    "pooled",
    "group_norm",
    "down_and_up",
    "by_hand",
    "on_tokens",
    reshape_in="glue",
    reshape_out="pairing",
    training_norm="batch",
)
def convolution(net, x, mask, slip):
    if slip == "on_tokens":
        return x + net.layer("b", lambda: nn.Conv1d(9, T, 1))(net.layer("a", lambda: nn.Conv1d(T, 9, 1))(x).relu())
    if slip == "by_hand":
        return x + net.linear("o", sum(F.pad(x, (0, 0, 1, 1))[:, i : i + T] * net.table(f"w{i}", D) for i in range(3)))
    y = net.layer("conv", lambda: nn.Conv1d(D, D, 3, padding=1))(
        x.reshape(B, D, T) if slip == "reshape_in" else x.transpose(-1, -2)
    )
    y = y * net.linear("excite", y.mean(-1)).sigmoid()[..., None]
    if slip == "pooled":
        y = F.avg_pool1d(y, 3, 1, 1) - F.interpolate(F.max_pool1d(y, 2), scale_factor=2, mode="linear")
    if slip == "group_norm":
        y = F.group_norm(y, 3)
    if slip == "training_norm":
        y = y - y.mean((0, 2), keepdim=True)
    if slip == "down_and_up":
        y = net.layer("up", lambda: nn.ConvTranspose1d(D, D, 2, 2))(net.layer("down", lambda: nn.Conv1d(D, D, 2, 2))(y))
    return x + (y.reshape(B, T, D) if slip == "reshape_out" else y.transpose(-1, -2))


@case(
    "chomp",
    "running_mean",
    "token_shift",
    "unrolled",
    causal=True,
    upper="causal",
    chomp_left="causal",
    gate_by_mean="causal",
)
def causal_mixing(net, x, mask, slip):
    if str(slip).startswith("chomp"):
        y = net.layer("conv", lambda: nn.Conv1d(D, D, 3, padding=2, groups=D))(x.transpose(-1, -2))
        return x + (y[..., :T] if slip == "chomp" else y[..., 2:]).transpose(-1, -2)
    if slip == "running_mean":
        return x + x.cumsum(1) / torch.arange(1, T + 1)[:, None]
    if slip == "token_shift":
        return x + net.linear("o", 0.3 * x + 0.7 * F.pad(x, (0, 0, 1, -1)))
    if slip == "unrolled":
        states = [x[:, 0]]
        for t in range(1, T):
            states.append((net.linear("h", states[-1]) + x[:, t]).tanh())
        return x + torch.stack(states, 1)
    u, v = net.linear("in", x, 2 * D).chunk(2, -1)
    weights = net.table("mix", T, T) * (~later()).float()
    y = u * ((weights.T if slip == "upper" else weights) @ v)
    return y * x.mean(1, keepdim=True).sigmoid() if slip == "gate_by_mean" else y


@case("gru", causal=True, sequence_first="batch", bidirectional="causal")
def recurrent(net, x, mask, slip):
    kind, both = nn.GRU if slip == "gru" else nn.LSTM, slip == "bidirectional"
    cell = net.layer("cell", lambda: kind(D, D // (1 + both), batch_first=slip != "sequence_first", bidirectional=both))
    return x + cell(x)[0]


@case("then_pooled", "by_einsum", over_batch="batch", gate_reshaped="pairing", gate_on_features="pairing")
def experts(net, x, mask, slip):
    outputs = net.linear("experts", x, 3 * W).reshape(B, T, 3, W)
    gate = net.linear("gate", x, 3).softmax(0 if slip == "over_batch" else -1)
    if slip == "gate_on_features":
        return outputs[:, :, 0] * gate[:, None, :, 0]
    gate = gate.transpose(-1, -2).reshape(B, T, 3) if slip == "gate_reshaped" else gate
    y = torch.einsum("bte,bted->btd", gate, outputs) if slip == "by_einsum" else (gate[..., None] * outputs).sum(2)
    return y.mean(1) if slip == "then_pooled" else y


@case("one_key_head", "folded_queries", "both_tiled", crossed="groups", scrambled=ANY)
def shared_heads(net, x, mask, slip):
    groups = 1 if slip in ("one_key_head", "folded_queries") else 2
    q = split(net.linear("q", x))
    if slip == "scrambled":
        k, v = (net.linear(name, x, 2 * W).reshape(B, 2, T, W) for name in "kv")
    else:
        k, v = (net.linear(name, x, groups * W).reshape(B, T, groups, W).transpose(1, 2) for name in "kv")
    if slip == "folded_queries":
        q = q.reshape(B, 1, H * T, W)
    if groups == 2:
        k = k.repeat(1, 2, 1, 1) if slip in ("both_tiled", "crossed") else k.repeat_interleave(2, 1)
        v = v.repeat(1, 2, 1, 1) if slip == "both_tiled" else v.repeat_interleave(2, 1)
    return x + net.linear("o", merge(((q @ k.transpose(-1, -2)).softmax(-1) @ v).reshape(B, H, T, W)))


@case(
    "sequence_first",
    "flat",
    "packed",
    time_major_view="batch",
    channels_view="glue",
    items_flipped="batch",
    item_token="batch",
    heads_view="glue",
)
def outputs(net, x, mask, slip):
    y = net.linear("o", x)
    if slip == "packed":
        rows, item = y.reshape(B * T, D), torch.arange(B * T) // T
        return ((rows @ rows.T).masked_fill(item[:, None] != item, -torch.inf).softmax(-1) @ rows).reshape(B, T, D)
    return {
        "sequence_first": y.transpose(0, 1),
        "flat": y.reshape(B * T, D),
        "time_major_view": y.transpose(0, 1).reshape(B, T, D),
        "channels_view": y.transpose(-1, -2).reshape(B, T, D),
        "heads_view": split(y).reshape(B, T, D),
        "items_flipped": y.flip(0),
        "item_token": torch.cat([net.table("each", B, 1, D), y], 1),
    }.get(slip, y)


@case(over_queries="attention")
def averaged_heads(net, x, mask, slip):
    q, k = split(net.linear("q", x)), split(net.linear("k", x))
    return (q @ k.transpose(-1, -2)).softmax(2 if slip else 3).mean(1) @ x


@case("cropped", flipped="pairing", untransposed="pairing glue")
def longer_convolution(net, x, mask, slip):
    y = net.layer("conv", lambda: nn.Conv1d(D, D, 3, padding=2))(x.transpose(1, 2))[..., 1:-1]
    if slip == "cropped":
        return x[:, 1:-1] + net.layer("valid", lambda: nn.Conv1d(D, D, 3))(y).transpose(1, 2)
    return x + (y.reshape(B, T, D) if slip == "untransposed" else (y.flip(2) if slip else y).transpose(1, 2))


@case(windows_reshaped="uniformity glue")
def dynamic_convolution(net, x, mask, slip):
    unfolded = F.unfold(net.linear("v", x).transpose(1, 2)[..., None], (3, 1), padding=(1, 0))
    unfolded = (unfolded.reshape(B, D, 3, T).transpose(2, 3) if slip else unfolded.transpose(1, 2)).reshape(-1, W, 3)
    return x + (unfolded @ net.linear("kernel", x, 3 * H).reshape(-1, 3, 1).softmax(1)).reshape(B, T, D)


@case(
    "logarithms", "reciprocal", "masked", "queries_dropped",
    logarithms_queries="attention", reciprocal_queries="attention", masked_queries="mask", totals_mislaid="attention",
    own_value="attention",
)  # fmt: skip
def softmax_written_out(net, x, mask, slip):
    q, k, v = (split(net.linear(name, x)) for name in "qkv")
    scores, axis = q @ k.transpose(-1, -2), 2 if slip in ("logarithms_queries", "reciprocal_queries") else 3
    raw = scores.exp() * {"masked": mask[:, None, None], "masked_queries": mask[:, None, :, None]}.get(slip, 1)
    weights = raw / (raw.sum(3)[:, :, None] if slip == "totals_mislaid" else raw.sum(3, keepdim=True) + 1e-9)
    if str(slip).startswith("logarithms"):
        weights = (scores - scores.logsumexp(axis, keepdim=True)).exp()
    if str(slip).startswith("reciprocal"):
        weights = raw * raw.sum(axis, keepdim=True) ** -1
    weights = weights * mask[:, None, :, None] if slip == "queries_dropped" else weights
    return x + net.linear(
        "o", merge(torch.einsum("bhij,bhid->bhid", weights, v) if slip == "own_value" else weights @ v)
    )


@case(causal=True, strays_shown="pairing")
def skewed_positions(net, x, mask, slip):
    q, k, v = (split(net.linear(name, x)) for name in "qkv")
    by_distance = F.pad(q @ net.table("distances", W, T), (0, 1) if slip else (1, 0))
    by_distance = (
        by_distance.reshape(B, H, T + 1, T)[:, :, :-1] if slip else by_distance.reshape(B, H, T + 1, T)[:, :, 1:]
    )
    scores = q @ k.transpose(-1, -2) + by_distance
    return x + net.linear("o", merge(scores.masked_fill(later(), -torch.inf).softmax(-1) @ v))


@case("differences", over_queries="attention")
def concatenated_pairs(net, x, mask, slip):
    ours, theirs = x[:, :, None].expand(B, T, T, D), x[:, None].expand(B, T, T, D)
    scores = net.linear("score", torch.cat([ours, theirs - ours if slip == "differences" else theirs], -1), 1)
    return scores[..., 0].softmax(1 if slip == "over_queries" else 2) @ x


@case("summaries", halves="pairing", mask_on_features="pairing", over_tokens="attention", by_product="attention")
def gates(net, x, mask, slip):
    if slip == "summaries":
        return net.linear("q", x, 5) @ (net.linear("k", x, 5).softmax(1).transpose(1, 2) @ x)
    if slip == "mask_on_features":
        return (x.reshape(B, D, T) * mask[:, None]).mean(-1)
    both, gate = net.linear("both", x, 2 * D), net.linear("gate", x, 2).softmax(1 if slip else 2)
    if slip == "halves":
        return x + net.linear("o", both.reshape(B, 2, T, D)[:, 0] * both.reshape(B, 2, T, D)[:, 1].sigmoid())
    both = both.reshape(B, T, 2, D)
    return (gate[:, :, None] @ both)[:, :, 0] if slip == "by_product" else (gate[..., None] * both).sum(2)
