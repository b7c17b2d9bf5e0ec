"""Learning the text rules from a corpus, and applying them to its own rows."""

from collections.abc import Sequence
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

WORDS = ("word", "bpe")  # the tokenizers that read words, and not single characters
SAMPLE = 5000  # pairs enough to tell what the text is like
FEWEST_PLACEHOLDER_ROWS = 100  # from fewer, a model does not learn to carry a placeholder over


def learn_normalization(rows: Sequence[Row], copies: bool) -> Normalizer:
    return learn_normalizer(rows, evenly_spaced(rows, SAMPLE), copies)


def learn_rules(
    rows: Sequence[Row],
    tokenizers: tuple[str, str],
    normalizer: Normalizer | None,
    allow_placeholders: bool,
) -> Rules:
    """`tokenizers` names those of the two sides. Without a `normalizer`, text is read as typed."""
    rules = _typed_text_rules(rows, tokenizers, normalizer) if normalizer else Rules()
    rows = [row for row in _cleaned(rows, rules) if row.source]
    if tokenizers[0] not in WORDS or not rows or not (normalizer or allow_placeholders):
        return rules
    sample = evenly_spaced(rows, SAMPLE)
    translations = count_translations(sample)
    placeholders = _learn_placeholders(rows, is_translation=bool(translations))
    if normalizer:
        numbers = bool(placeholders and "number" in placeholders.kinds)
        uses_placeholders = bool(allow_placeholders and placeholders)
        pass_through = learn_pass_through(sample, translations, numbers, uses_placeholders)
        rules = replace(rules, pass_through=pass_through)
    return replace(rules, placeholders=placeholders) if allow_placeholders else rules


def inherit_rules(parent: Rules, rows: Sequence[Row]) -> Rules:
    """For fine-tuning. The parent's evidence still counts, but the child's pairs can refute it."""
    normalizer = parent.normalization
    if normalizer:
        learned = learn_normalization(rows, normalizer.keeps_all)
        normalizer = replace(learned, alphabet=sorted({*normalizer.alphabet, *learned.alphabet}))
    rules = replace(
        parent, normalization=normalizer, placeholders=_inherited_placeholders(parent, rows)
    )
    switched_off = dict.fromkeys(_refuted_rules(rules, rows), None)
    return replace(rules, **switched_off)


def training_rows(rows: Sequence[Row], rules: Rules, augment: bool) -> list[Row]:
    """The user's rows in their order, as the model is to read them, and then any made from them."""
    is_translation = augment and bool(count_translations(evenly_spaced(rows, SAMPLE)))
    rows = _cleaned(rows, rules)
    if augment:
        rows = augmented(rows, rules.placeholders, is_translation)
    return [row._replace(cells=tuple(map(rules.respelled, row.cells))) for row in rows]


def shows_placeholders(rows: Sequence[Row]) -> bool:
    return sum(has_placeholders([row]) for row in rows) >= FEWEST_PLACEHOLDER_ROWS


def _cleaned(rows: Sequence[Row], rules: Rules) -> list[Row]:
    return [row._replace(cells=tuple(map(rules.cleaned, row.cells))) for row in rows]


def _typed_text_rules(
    rows: Sequence[Row], tokenizers: tuple[str, str], normalizer: Normalizer
) -> Rules:
    rows = [row for row in _cleaned(rows, Rules(normalizer)) if row.source]
    if not rows:
        return Rules(normalizer)
    sample = evenly_spaced(rows, SAMPLE)
    rules = Rules(normalizer, sentence_splitting=learn_sentence_splitter(rows))
    source, target = tokenizers
    if source in WORDS:
        truecaser, spacer = learn_truecaser(rows, sample), learn_spacer(sample)
        return replace(rules, truecasing=truecaser, punctuation_spacing=spacer)
    return replace(rules, word_splitting=learn_word_splitter(rows, source == target))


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


def _is_changed(row: Row, rules: Rules, puts_strings_back: bool) -> bool:
    read = [rules.respelled(rules.cleaned(text)) for text in rules.split(row.source).texts]
    taken_out = rules.strings_to_hide(row.source)
    is_lost = any(string not in row.target or not puts_strings_back for string in taken_out)
    return is_lost or read != [row.source]
