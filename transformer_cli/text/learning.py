"""Learning the text rules from a corpus, and applying them to its own rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from transformer_cli.text.augmentation import augmented
from transformer_cli.text.evidence import Evidence
from transformer_cli.text.normalization import Normalizer, learn_normalizer
from transformer_cli.text.pairs import Row, evenly_spaced
from transformer_cli.text.pass_through import learn_pass_through
from transformer_cli.text.placeholders import (
    Placeholders,
    evidence_by_kind,
    has_placeholders,
    known_strings,
)
from transformer_cli.text.punctuation import learn_spacer
from transformer_cli.text.relations import count_translations, is_respelling
from transformer_cli.text.rules import Rules
from transformer_cli.text.segmentation import learn_sentence_splitter, learn_word_splitter
from transformer_cli.text.truecasing import learn_truecaser

SAMPLE = 5000  # pairs enough to tell what the text is like
FEWEST_PLACEHOLDER_ROWS = 100  # from fewer, a model does not learn to carry a placeholder over


def learn_normalization(rows: Sequence[Row], copies: bool) -> Normalizer:
    return learn_normalizer(rows, evenly_spaced(rows, SAMPLE), copies)


def learn_rules(
    rows: Sequence[Row], kinds: tuple[str, str], normalizer: Normalizer | None, hide: bool
) -> Rules:
    """`kinds` are the tokens of the two sides. Without a `normalizer`, text is read as typed.

    `hide` allows placeholders.
    """
    rules = _typed_text_rules(rows, kinds, normalizer) if normalizer else Rules()
    rows = [row for row in _cleaned(rows, rules) if row.source]
    if kinds[0] not in ("word", "bpe") or not rows or not (normalizer or hide):
        return rules
    sample = evenly_spaced(rows, SAMPLE)
    translations = count_translations(sample)
    copied = _learn_placeholders(rows, is_translation=bool(translations))
    if normalizer:
        numbers = bool(copied and "number" in copied.kinds)
        pass_through = learn_pass_through(sample, translations, numbers, bool(hide and copied))
        rules = replace(rules, pass_through=pass_through)
    return replace(rules, placeholders=copied) if hide else rules


def inherit_rules(parent: Rules, rows: Sequence[Row]) -> Rules:
    """For fine-tuning. The parent's evidence still counts, but the child's pairs can refute it."""
    normalizer = parent.normalization
    if normalizer:
        own = learn_normalization(rows, normalizer.keeps_all)
        normalizer = replace(own, alphabet=sorted({*normalizer.alphabet, *own.alphabet}))
    rules = replace(
        parent, normalization=normalizer, placeholders=_inherited_placeholders(parent, rows)
    )
    return replace(rules, **dict.fromkeys(_refuted_rules(rules, rows)))


def training_rows(rows: Sequence[Row], rules: Rules, augment: bool) -> list[Row]:
    """The user's rows in their order, as the model is to read them, and then any made from them."""
    is_translation = augment and bool(count_translations(evenly_spaced(rows, SAMPLE)))
    rows = _cleaned(rows, rules)
    if augment:
        rows = augmented(rows, rules.placeholders, is_translation)
    return [row._replace(source=_by_column(rules.respelled, row.source)) for row in rows]


def shows_placeholders(rows: Sequence[Row]) -> bool:
    return sum(has_placeholders([row]) for row in rows) >= FEWEST_PLACEHOLDER_ROWS


def _cleaned(rows: Sequence[Row], rules: Rules) -> list[Row]:
    return [row._replace(source=_by_column(rules.cleaned, row.source)) for row in rows]


def _by_column(change: Callable[[str], str], source: str) -> str:
    return "\t".join(map(change, source.split("\t")))


def _typed_text_rules(rows: Sequence[Row], kinds: tuple[str, str], normalizer: Normalizer) -> Rules:
    rows = [row for row in _cleaned(rows, Rules(normalizer)) if row.source]
    if not rows:
        return Rules(normalizer)
    sample = evenly_spaced(rows, SAMPLE)
    rules = Rules(normalizer, sentence_splitting=learn_sentence_splitter(rows))
    if kinds[0] in ("word", "bpe"):
        truecaser, spacer = learn_truecaser(rows, sample), learn_spacer(sample)
        return replace(rules, truecasing=truecaser, punctuation_spacing=spacer)
    return replace(rules, word_splitting=learn_word_splitter(rows, kinds[0] == kinds[1]))


def _learn_placeholders(rows: Sequence[Row], is_translation: bool) -> Placeholders | None:
    if has_placeholders(rows):
        return None  # the marks mean something else here
    known, reasons = known_strings(rows), {}
    for kind, evidence in evidence_by_kind(rows, known).items():
        if evidence.holds:
            reasons[kind] = evidence.describe(f"copy a rare {kind}")
        elif is_translation and kind != "name" and not evidence.refutes:
            reasons[kind] = f"these are translations, and {evidence.against:,} change a {kind}"
    if is_respelling(evenly_spaced(rows, SAMPLE)):
        reasons.pop("name", None)  # where the task is to respell words, none may be passed by
    return Placeholders([*reasons], known, ". ".join(reasons.values())) if reasons else None


def _inherited_placeholders(parent: Rules, rows: Sequence[Row]) -> Placeholders | None:
    if not parent.placeholders or has_placeholders(rows):
        return None
    known = sorted({*parent.placeholders.known, *known_strings(rows)})
    evidence = evidence_by_kind(rows, known)
    kinds = [kind for kind in parent.placeholders.kinds if not evidence[kind].refutes]
    return replace(parent.placeholders, kinds=kinds, known=known) if kinds else None


def _refuted_rules(parent: Rules, rows: Sequence[Row]) -> list[str]:
    """Those that would change more of the child's sources than noise explains."""
    refuted = []
    for name, rule in vars(parent).items():
        if rule and name not in ("normalization", "placeholders"):
            alone = Rules(**{name: rule})
            changed = sum(_is_changed(row, alone, bool(parent.placeholders)) for row in rows)
            if Evidence(len(rows) - changed, changed, len(rows)).refutes:
                refuted.append(name)
    return refuted


def _is_changed(row: Row, rules: Rules, has_placeholders: bool) -> bool:
    read = [rules.respelled(rules.cleaned(text)) for text in rules.split(row.source).texts]
    taken_out = rules.strings_to_hide(row.source)
    is_lost = any(string not in row.target or not has_placeholders for string in taken_out)
    return is_lost or read != [row.source]
