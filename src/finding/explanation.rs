//! What each code means. The manual's page is the only copy of that text, and is compiled in.

use super::Code;

const MANUAL: &str = include_str!("../../docs/findings.md");
const EXAMPLE: &str = "\n\n**Example.** ";
const FIX: &str = "\n\n**Fix.** ";

/// Each field is Markdown.
pub struct Explanation {
    /// The whole section, without its heading.
    pub markdown: &'static str,
    pub meaning: &'static str,
    pub example: &'static str,
    pub fix: &'static str,
}

impl Code {
    pub fn explanation(&self) -> Explanation {
        let section = MANUAL.split_once(&format!("\n### `{self}`\n"));
        let section = section.and_then(|(_, rest)| rest.split("\n##").next());
        let markdown = section.map_or("A later version of olmcat found this.", str::trim);
        let (meaning, rest) = markdown.split_once(EXAMPLE).unwrap_or((markdown, ""));
        let (example, fix) = rest.split_once(FIX).unwrap_or((rest, ""));
        Explanation {
            markdown,
            meaning,
            example,
            fix,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_is_explained_and_no_other() {
        for code in Code::ALL {
            let one = code.explanation();
            assert!(
                [one.meaning, one.example, one.fix]
                    .iter()
                    .all(|part| !part.is_empty()),
                "docs/findings.md needs a section ### `{code}`, with a meaning, **Example.** and **Fix.**"
            );
        }
        assert_eq!(MANUAL.matches("\n### ").count(), Code::ALL.len());
    }
}
