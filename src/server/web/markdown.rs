//! A stranger's Markdown as HTML that can run nothing and load nothing.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd, html};

pub fn is_safe_link(url: &str) -> bool {
    ["https://", "http://", "mailto:"].iter().any(|scheme| {
        url.get(..scheme.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(scheme))
    })
}

pub fn to_html(text: &str) -> String {
    // The page's own headings take the first two levels.
    let demote = |level: HeadingLevel| {
        if level <= HeadingLevel::H2 {
            HeadingLevel::H3
        } else {
            HeadingLevel::H4
        }
    };
    let mut open_links = Vec::new();
    let events = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
        .filter_map(|event| match event {
            Event::Html(markup) | Event::InlineHtml(markup) => Some(Event::Text(markup)),
            Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
            Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
            Event::Start(Tag::Link { ref dest_url, .. }) => {
                open_links.push(is_safe_link(dest_url));
                is_safe_link(dest_url).then_some(event)
            }
            Event::End(TagEnd::Link) => open_links.pop().unwrap_or(false).then_some(event),
            // An image leaves its description behind.
            Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
            Event::Start(Tag::Heading { level, .. }) => Some(Event::Start(Tag::Heading {
                level: demote(level),
                id: None,
                classes: Vec::new(),
                attrs: Vec::new(),
            })),
            Event::End(TagEnd::Heading(level)) => Some(Event::End(TagEnd::Heading(demote(level)))),
            // Alignment would need inline styles.
            Event::Start(Tag::Table(columns)) => Some(Event::Start(Tag::Table(
                vec![pulldown_cmark::Alignment::None; columns.len()],
            ))),
            other => Some(other),
        });
    let mut out = String::new();
    html::push_html(&mut out, events);
    out
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_stays_text_and_only_web_links_stay_links() {
        let html = super::to_html(
            "# T\n<b onclick=x>a</b> [b](JavaScript:x) [c](https://example.com) ![d](https://example.com/i.png)",
        );
        assert_eq!(
            html,
            "<h3>T</h3>\n<p>&lt;b onclick=x&gt;a&lt;/b&gt; b <a href=\"https://example.com\">c</a> d</p>\n"
        );
    }
}
