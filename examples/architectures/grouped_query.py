"""The block of grouped_query.yaml as a torch module, checked with and without the slip of faulty/values_tiled.yaml."""

import torch
from torch import nn

import formal


class GroupedQuery(nn.Module):
    def __init__(self, groups=2, shared=2, width=4, slip=False):
        super().__init__()
        self.shared, self.width, self.slip = shared, width, slip
        size = groups * shared * width
        self.q, self.out = nn.Linear(size, size, bias=False), nn.Linear(size, size, bias=False)
        self.key, self.v = nn.Linear(size, groups * width, bias=False), nn.Linear(size, groups * width, bias=False)

    def forward(self, x):
        batch, length, _ = x.shape
        normed = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5)
        q, k, v = (p(normed).view(batch, length, -1, self.width).transpose(1, 2) for p in (self.q, self.key, self.v))
        k = k.repeat_interleave(self.shared, dim=1)
        v = v.repeat(1, self.shared, 1, 1) if self.slip else v.repeat_interleave(self.shared, dim=1)
        z = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return x + self.out(z.transpose(1, 2).reshape(x.shape))


if __name__ == "__main__":
    for slip in (False, True):
        result = formal.check(GroupedQuery(slip=slip), torch.randn(3, 7, 16), causal=True)
        print(f"slip={slip}: {result.verdict}")
        for finding in result.findings:
            print(f"  {finding.rule}: {finding.message}\n  {finding.repair}")
