"""Tiny random models of several architectures, against the definition of a sequence's log-probability."""

import string

import pytest

from formal import InputError
from formal.similarity import LanguageModel, module_activations, next_token_fibre, probe

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")

SIZES = {
    "vocab_size": 100,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "initializer_range": 0.5,
}


def save(folder, kind, **options):
    """Each character is a token, so every answer but a bare letter takes several."""
    torch.manual_seed(0)
    vocabulary = {character: number for number, character in enumerate(string.printable)}
    inner = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=inner)
    config = transformers.AutoConfig.for_model(kind, **SIZES, bos_token_id=0, eos_token_id=0, **options)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return tokenizer, model


@pytest.mark.parametrize(
    ("kind", "options", "shares"),
    [
        ("gpt2", {}, True),
        ("llama", {"intermediate_size": 16}, True),
        ("bloom", {}, False),
        ("mistral", {"intermediate_size": 16, "num_key_value_heads": 2, "sliding_window": 8}, False),
    ],
)
def test_scores_equal_those_of_a_plain_pass(tmp_path, kind, options, shares):
    tokenizer, model = save(tmp_path, kind, **options)

    @torch.no_grad()
    def score(prompt, answer):
        tokens = tokenizer.encode(prompt + answer)
        logs = model(torch.tensor([tokens])).logits[0].log_softmax(-1)
        return sum(logs[k - 1, tokens[k]] for k in range(len(prompt), len(tokens)))

    judge = LanguageModel(str(tmp_path))
    result = probe("bird", ["emu", "eagle", "owl"], judge, templates=["{A}/{B}:"], yes_no_templates=["{A}>{B}?"])
    for answer in result.answers:
        form, words = ("{}/{}:", "AB") if answer.question == "choice" else ("{}>{}?", ["yes", "no"])
        a, b = (max(score(form.format(answer.left, answer.right), gap + word) for gap in ("", " ")) for word in words)
        assert answer.probability == pytest.approx(float(torch.sigmoid(a - b)), abs=1e-4)
    assert judge.shares_prefixes == shares
    (token, probability), *_ = next_token_fibre(judge, "owl", top_k=1)
    assert probability == pytest.approx(float(score("owl", token).exp()), rel=1e-4)


def test_unusable_models_and_prompts(tmp_path):
    save(tmp_path / "encoder", "bert", intermediate_size=16)
    with pytest.raises(InputError, match="not a trained causal"):
        probe("bird", ["emu", "owl"], str(tmp_path / "encoder"))
    save(tmp_path / "short", "gpt2", n_positions=16)
    with pytest.raises(InputError, match="cannot read and answer"):
        probe("bird", ["emu", "owl"], str(tmp_path / "short"))
    with pytest.raises(InputError, match="no chat template"):
        probe("bird", ["emu", "owl"], LanguageModel(str(tmp_path / "short"), chat=True))


def test_activations_are_taken_before_later_layers_change_them():
    network = torch.nn.Sequential(torch.nn.Dropout(0.9), torch.nn.Identity(), torch.nn.ReLU(inplace=True))
    batches = [torch.tensor([[-1.0, 2.0]], dtype=torch.float64), torch.tensor([[3.0, -4.0]], dtype=torch.float64)]
    assert module_activations(network, "1", batches).tolist() == [[-1, 2], [3, -4]]
    assert network.training
