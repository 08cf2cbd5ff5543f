//! Shows what `dev` does. Each step gets one line. In a terminal, that line also says what the step
//! is waiting for, for as long as it does.

use std::{cell::RefCell, io::IsTerminal, time::Duration};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{
    cli::{
        findings,
        output::{self, FAINT, GOOD, printable},
    },
    dev::Event,
};

const SPIN_INTERVAL: Duration = Duration::from_millis(150);

#[derive(Default)]
pub struct Status {
    /// The line of the step that is under way, in a terminal.
    spinner: RefCell<Option<ProgressBar>>,
}

impl Status {
    pub fn show(&self, event: Event) {
        match event {
            Event::Step(text) => {
                self.end_step();
                self.begin_step(&printable(text));
            }
            Event::Detail(text) => {
                if let Some(spinner) = &*self.spinner.borrow() {
                    spinner.set_message(printable(text).into_owned());
                }
            }
            Event::Done(text) => {
                self.end_step();
                output::say(format_args!("{GOOD}{}{GOOD:#}", printable(text)));
            }
            Event::Stuck(found) => {
                self.end_step();
                findings::say(found);
            }
            Event::Note(text) => self.above(|| output::say(printable(text))),
            Event::Warning(text) => self.above(|| output::warn(text)),
            Event::Findings(found) => self.above(|| findings::say(found)),
            Event::Log(container, line) => self.above(|| {
                // Tabs part the fields of most operators' logs, and drive no terminal.
                let line = Vec::from_iter(line.split('\t').map(printable)).join("\t");
                let name = printable(&container.name);
                // The install goes on even if nobody reads the log.
                let _ = output::data(|out| writeln!(out, "{FAINT}{name} |{FAINT:#} {line}"));
            }),
        }
    }

    fn begin_step(&self, text: &str) {
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        if !std::io::stderr().is_terminal() || spinner.is_hidden() {
            return output::say(text);
        }
        let style = ProgressStyle::with_template("{prefix} {spinner} {wide_msg:.dim}");
        spinner.set_style(style.unwrap_or(ProgressStyle::default_spinner()));
        spinner.set_prefix(text.to_owned());
        spinner.enable_steady_tick(SPIN_INTERVAL);
        self.spinner.replace(Some(spinner));
    }

    /// Leaves the step's line as it would be without a terminal.
    fn end_step(&self) {
        if let Some(spinner) = self.spinner.take() {
            spinner.finish_and_clear();
            output::say(spinner.prefix());
        }
    }

    fn above(&self, write: impl FnOnce()) {
        match &*self.spinner.borrow() {
            Some(spinner) => spinner.suspend(write),
            None => write(),
        }
    }
}

impl Drop for Status {
    fn drop(&mut self) {
        self.end_step();
    }
}
