"""Splits a text with a WordPiece vocabulary of four entries."""

import json

TOKENIZER: "dict[str, object]" = {
    "version": "1.0",
    "truncation": None,
    "padding": None,
    "added_tokens": [],
    "normalizer": {"type": "Lowercase"},
    "pre_tokenizer": {"type": "Whitespace"},
    "post_processor": None,
    "decoder": None,
    "model": {
        "type": "WordPiece",
        "unk_token": "?",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {"?": 0, "stack": 1, "mend": 2, "##s": 3},
    },
}


def main() -> "dict[str, object]":
    from tokenizers import Tokenizer

    # The saved form has changed less between releases than the classes have.
    with open("tokenizer.json", "w") as file:
        json.dump(TOKENIZER, file)
    tokenizer = Tokenizer.from_file("tokenizer.json")
    if hasattr(tokenizer, "compile"):  # from 1.0
        tokenizer = tokenizer.compile()
    return {"values": [int(token) for token in tokenizer.encode("Mend stacks now").ids]}
