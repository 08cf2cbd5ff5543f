//! The steps that a case is made of: changes to the scratch folder, and the command to run there.

use crate::support::{Desk, Outcome};

pub enum Step {
    Change(Box<dyn Fn(&Desk)>),
    /// It runs after all the changes. Of several commands, only the last one runs.
    Command(Box<dyn Fn(&Desk) -> Outcome>),
}

/// Replaces every `old` in a file, which must hold at least one.
pub fn edit(file: &'static str, old: &'static str, new: impl Into<String>) -> Step {
    let new = new.into();
    change(move |desk| desk.edit(file, old, &new))
}

pub fn write(file: &'static str, content: impl Into<String>) -> Step {
    let content = content.into();
    change(move |desk| desk.write(file, &content))
}

/// Removes a file or a folder.
pub fn remove(path: &'static str) -> Step {
    change(move |desk| desk.remove(path))
}

/// Makes any other change.
pub fn change(apply: impl Fn(&Desk) + 'static) -> Step {
    Step::Change(Box::new(apply))
}

/// Runs a command that prints findings, such as `doctor -f saved.json`, with `-o json` added.
pub fn run(line: impl Into<String>) -> Step {
    run_as_text(format!("{} -o json", line.into()))
}

/// Runs a command whose data is something else, and which shows findings beside it as text.
pub fn run_as_text(line: impl Into<String>) -> Step {
    let line = line.into();
    run_with(move |desk| desk.run(&line))
}

/// Runs olmcat in any other way, for instance against a fake server that the closure starts.
///
/// The findings are read from the JSON on stdout, or else from the text that people are shown.
pub fn run_with(command: impl Fn(&Desk) -> Outcome + 'static) -> Step {
    Step::Command(Box::new(command))
}
