//! Go's regular expressions, by way of Rust's.

mod translate;

use regex_automata::nfa::thompson::{self, pikevm::PikeVM};
use regex_syntax::{
    ast::{self, Ast, RepetitionKind, RepetitionRange},
    hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind},
};

use self::translate::translate;

const MOST_REPEATS: u32 = 1000;

/// Why Go cannot compile the pattern, if it cannot.
pub fn error(pattern: &str) -> Option<String> {
    let parse = |rust: String| {
        let parsed = ast::parse::Parser::new().parse(&rust);
        parsed.map_err(|error| error.kind().to_string())
    };
    match translate(pattern).and_then(parse) {
        Ok(tree) if repeats(&tree) > MOST_REPEATS => Some(format!(
            "its nested counts multiply to more than {MOST_REPEATS}"
        )),
        outcome => outcome.err(),
    }
}

/// How often the counts in braces can repeat the innermost part.
fn repeats(tree: &Ast) -> u32 {
    let most_of = |parts: &[Ast]| parts.iter().map(repeats).max().unwrap_or(1);
    match tree {
        Ast::Repetition(repetition) => {
            let count = match repetition.op.kind {
                RepetitionKind::Range(RepetitionRange::AtLeast(count)) => count.max(1),
                RepetitionKind::Range(
                    RepetitionRange::Exactly(count) | RepetitionRange::Bounded(_, count),
                ) => count,
                _ => 1,
            };
            count.saturating_mul(repeats(&repetition.ast))
        }
        Ast::Group(group) => repeats(&group.ast),
        Ast::Alternation(choice) => most_of(&choice.asts),
        Ast::Concat(sequence) => most_of(&sequence.asts),
        _ => 1,
    }
}

/// Whether the pattern is found in the text. One that has an [`error`] matches everything.
pub fn matches(pattern: &str, text: &str) -> bool {
    let search = || {
        let tree = regex_syntax::parse(&translate(pattern).ok()?).ok()?;
        let letters = ClassUnicode::new(text.chars().map(|c| ClassUnicodeRange::new(c, c)));
        let automaton = thompson::Compiler::new().build_from_hir(&narrowed(tree, &letters));
        let engine = PikeVM::new_from_nfa(automaton.ok()?).ok()?;
        Some(engine.is_match(&mut engine.create_cache(), text))
    };
    search().unwrap_or(true)
}

/// The pattern with only these letters in its classes. A class such as `\pL` takes a large automaton,
/// which would be built for each repeat, and for one short text.
fn narrowed(tree: Hir, letters: &ClassUnicode) -> Hir {
    let each = |parts: Vec<Hir>| {
        parts
            .into_iter()
            .map(|part| narrowed(part, letters))
            .collect()
    };
    match tree.into_kind() {
        HirKind::Class(Class::Unicode(mut class)) => {
            class.intersect(letters);
            Hir::class(Class::Unicode(class))
        }
        HirKind::Repetition(mut repetition) => {
            *repetition.sub = narrowed(*repetition.sub, letters);
            Hir::repetition(repetition)
        }
        HirKind::Capture(group) => narrowed(*group.sub, letters),
        HirKind::Concat(parts) => Hir::concat(each(parts)),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)),
        HirKind::Class(class) => Hir::class(class),
        HirKind::Literal(literal) => Hir::literal(literal.0),
        HirKind::Look(look) => Hir::look(look),
        HirKind::Empty => Hir::empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_what_only_go_takes() {
        let patterns = [
            (r"^[\w-.]+$", "a-b.c"),
            (r"^\p{ASCII}\b\S\S$", "aé\x0b"),
            (r"^a{,3}}$", "a{,3}}"),
            (r"^[][a&&b~~]+$", "[&]"),
            (r"^\Q1+1\E\<\101$", "1+1<A"),
            (r"^[+--/][[:alpha:]]\pL\x41{1,}?$", ",aéA"),
            (r"(?ii)^(?P<1a>x)(?P<1a>\p{^L})\p{Greek}$", "X1α"),
        ];
        for (pattern, text) in patterns {
            assert_eq!(error(pattern), None, "{pattern}");
            assert!(matches(pattern, text), "{pattern}");
        }
        assert!(!matches(r"\w", "é") && !matches(r"^[\pL\pN]{1,253}$", "!"));
    }

    #[test]
    fn refuses_what_go_refuses() {
        let patterns = [
            "(?=a)",
            r"(a{1,63}\.){1,127}",
            r"\p{Alpha}",
            r"\p{IsLatin}",
            "[[:alphanum:]]",
            "(?x)a",
            r"[.-\w]",
            "(?<!a)",
            r"(a)\1",
            "a**",
            "a++",
            "a{1001}",
            "a{2,1}",
            r"\u00e9",
            r"\Z",
            "[a",
            "[z-a]",
            "(a",
            "a)",
            "*a",
            "\\",
            r"\x4",
            r"[\b]",
            r"[a-\d]",
            "[]",
        ];
        for pattern in patterns {
            assert!(error(pattern).is_some(), "{pattern}");
        }
    }
}
