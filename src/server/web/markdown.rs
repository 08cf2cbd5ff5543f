//! Turns the Markdown of an operator's description into HTML that can run nothing and load nothing.

use pulldown_cmark::{Alignment, Event, HeadingLevel, Options, Parser, Tag, TagEnd, html};

/// Whether a link leads to the web or to mail. Other schemes, such as `javascript:`, can run code.
pub fn is_safe_link(url: &str) -> bool {
    ["https://", "http://", "mailto:"].iter().any(|scheme| {
        let start = url.get(..scheme.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(scheme))
    })
}

pub fn to_html(text: &str) -> String {
    let events = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let mut open_links = Vec::new();
    let safe = events.filter_map(|event| made_safe(event, &mut open_links));
    let mut out = String::new();
    html::push_html(&mut out, made_reachable(safe).into_iter());
    out
}

/// Gives words to a link that has none, as a badge's has, and lets a keyboard scroll a wide table.
fn made_reachable<'a>(events: impl Iterator<Item = Event<'a>>) -> Vec<Event<'a>> {
    let mut all = Vec::new();
    let mut wordless = None;
    for event in events {
        match &event {
            Event::Start(Tag::Link { dest_url, .. }) => wordless = Some(dest_url.clone()),
            Event::Text(text) | Event::Code(text) if !text.trim().is_empty() => wordless = None,
            Event::End(TagEnd::Link) => all.extend(wordless.take().map(Event::Text)),
            Event::Start(Tag::Table(_)) => {
                all.push(Event::Html("<div class=\"scroll\" tabindex=\"0\">".into()));
            }
            _ => {}
        }
        let ends_table = event == Event::End(TagEnd::Table);
        all.push(event);
        all.extend(ends_table.then(|| Event::Html("</div>".into())));
    }
    all
}

/// `open_links` holds, for each link that has started and not ended, whether it was kept.
fn made_safe<'a>(event: Event<'a>, open_links: &mut Vec<bool>) -> Option<Event<'a>> {
    match event {
        Event::Html(markup) | Event::InlineHtml(markup) => Some(Event::Text(markup)),
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        Event::Start(Tag::Link { ref dest_url, .. }) => {
            let is_kept = is_safe_link(dest_url);
            open_links.push(is_kept);
            is_kept.then_some(event)
        }
        Event::End(TagEnd::Link) => open_links.pop()?.then_some(event),
        // Of an image, only the text that describes it stays.
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        Event::Start(Tag::Heading { level, .. }) => Some(Event::Start(Tag::Heading {
            level: demoted(level),
            id: None,
            classes: Vec::new(),
            attrs: Vec::new(),
        })),
        Event::End(TagEnd::Heading(level)) => Some(Event::End(TagEnd::Heading(demoted(level)))),
        // Aligned columns would need inline styles, which the page forbids.
        Event::Start(Tag::Table(columns)) => {
            let unaligned = vec![Alignment::None; columns.len()];
            Some(Event::Start(Tag::Table(unaligned)))
        }
        other => Some(other),
    }
}

/// The page's own headings take the first two levels.
fn demoted(level: HeadingLevel) -> HeadingLevel {
    match level {
        HeadingLevel::H1 | HeadingLevel::H2 => HeadingLevel::H3,
        _ => HeadingLevel::H4,
    }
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
