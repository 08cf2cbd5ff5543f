//! The way to one edition: how long it has taken, and what the user has been told about it.

use std::{collections::HashSet, time::Duration};

use super::{Event, Tell, edition::Goal};
use crate::{
    cluster::{Vigil, dev::Workspace},
    finding::{Code, Finding},
    wording,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Busy,
    Stuck,
    Arrived,
}

pub struct Attempt<'a> {
    /// Whether the install was in a bad way when the edition came, so that it may be given up for
    /// this one. That is unknown until the first look.
    pub may_start_over: Option<bool>,
    /// How often the operator has been removed since it last succeeded.
    pub reinstalls: usize,
    tell: Tell<'a>,
    timeout: Duration,
    vigil: Vigil,
    /// The steps that have been announced since the operator last succeeded.
    steps: Vec<String>,
    is_upgrading: bool,
    has_succeeded: bool,
    /// The errors that have been shown, without the ages in their messages.
    shown: HashSet<String>,
}

impl<'a> Attempt<'a> {
    pub fn new(timeout: Duration, tell: Tell<'a>) -> Self {
        Self {
            may_start_over: None,
            reinstalls: 0,
            tell,
            timeout,
            vigil: Vigil::new(timeout),
            steps: Vec::new(),
            is_upgrading: false,
            has_succeeded: false,
            shown: HashSet::new(),
        }
    }

    pub fn restart_clock(&mut self) {
        self.vigil = Vigil::new(self.timeout);
    }

    pub fn announce(&mut self, step: String) {
        if !self.steps.contains(&step) {
            (self.tell)(Event::Step(&step));
            self.steps.push(step);
            self.has_succeeded = false;
        }
    }

    /// Warns only if the operator was last seen to succeed.
    pub fn warn_if_lost(&self, text: &str) {
        if self.has_succeeded {
            (self.tell)(Event::Warning(text));
        }
    }

    /// The versions in between get no line of their own.
    pub fn announce_upgrade(&mut self, old: &str, head: &str) {
        if !std::mem::replace(&mut self.is_upgrading, true) {
            self.announce(format!("Upgrading {old} to {head}"));
        }
    }

    /// Says whether that is news. An operator that crashes and comes back is not, until it has been called stuck.
    pub fn succeed(&mut self, goal: &Goal) -> bool {
        if std::mem::replace(&mut self.has_succeeded, true) {
            return false;
        }
        let Goal { head, channel, .. } = goal;
        let text = if self.steps.is_empty() && self.shown.is_empty() {
            format!("{head}: Succeeded, and the same as the head of channel {channel}")
        } else {
            let span = wording::span(self.vigil.elapsed().as_secs());
            format!("{head}: Succeeded after {span}")
        };
        (self.tell)(Event::Done(&text));
        self.steps.clear();
        self.may_start_over = Some(false);
        self.reinstalls = 0;
        true
    }

    /// It is stuck once one of the `causes` has lasted, or the time is up.
    pub fn wait_for(
        &mut self,
        subject: &str,
        causes: Vec<Finding>,
        workspace: &Workspace,
    ) -> Progress {
        (self.tell)(Event::Detail(&format!("waiting for {subject}")));
        let timed_out = || {
            let span = wording::span(self.timeout.as_secs());
            let message = format!("after {span}, dev is still waiting for {subject}");
            let help = format!("look at it with `{}`", workspace.doctor_command());
            Finding::error(Code::Stuck, message).help(help)
        };
        match self.vigil.verdict(causes, timed_out) {
            Some(findings) => self.report(findings),
            None => Progress::Busy,
        }
    }

    /// Shows each error once.
    pub fn report(&mut self, mut findings: Vec<Finding>) -> Progress {
        let mut is_new =
            |one: &Finding| self.shown.insert(format!("{} {:?}", one.code, one.object));
        findings.retain(|one| one.is_error() && is_new(one));
        if !findings.is_empty() {
            self.has_succeeded = false;
            (self.tell)(Event::Stuck(&findings));
        }
        Progress::Stuck
    }
}
