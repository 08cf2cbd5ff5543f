//! Groups the commands by job, for `--help` and for the manual.

use clap::{Command, builder::Styles};

/// Every command that is not hidden is in one of these.
pub const GROUPS: [(&str, &[&str]); 6] = [
    ("Serve a catalog", &["serve", "index", "probe"]),
    ("Check it", &["validate", "plan", "diff", "explain"]),
    ("Look into it", &["list", "graph", "path"]),
    (
        "Publish and convert",
        &["image", "render", "bundle", "manifests"],
    ),
    ("Work with a cluster", &["dev", "subscribe", "doctor"]),
    ("Set up your shell", &["completions", "man"]),
];

/// clap lists all commands under one heading, so the list is written into its template.
pub fn grouped(program: Command) -> Command {
    let styles = Styles::default();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut list = String::new();
    for (job, names) in GROUPS {
        list += &format!("{header}{job}:{header:#}\n");
        for command in names
            .iter()
            .filter_map(|name| program.find_subcommand(name))
        {
            let about = command.get_about().cloned().unwrap_or_default();
            list += &format!("  {literal}{:13}{literal:#}{about}\n", command.get_name());
        }
        list.push('\n');
    }
    program.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{header}Options:{header:#}\n{{options}}\n\n\
         `olmcat help COMMAND` shows a command's flags. To start, try `olmcat validate FOLDER`."
    ))
}
