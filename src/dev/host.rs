//! Serves editions to the cluster: from a pod there, or from this machine.

use std::{path::PathBuf, sync::Arc};

use super::{
    Error, Event, Result, Tell,
    edition::Edition,
    program::{Program, architecture_of},
    shipper::Repository,
};
use crate::{
    cluster::dev::{Look, PodSettings, PodState, Workspace},
    load::Publisher,
    runtime::Runtime,
    server,
};

pub enum Hosting {
    Pod {
        image: String,
        /// If there are none, the running program is used.
        binaries: Vec<PathBuf>,
    },
    Here {
        /// The `HOST:PORT` at which the cluster reaches this machine.
        address: String,
        listen: String,
    },
    /// For OLM v1.
    Registry {
        target: Repository,
        /// The name by which the cluster knows it, if that is another.
        seen_as: Option<Repository>,
    },
}

pub struct Host {
    place: Place,
    /// The name of the pod, if any, and the digest of the index that it was last given.
    served: Option<(String, String)>,
}

enum Place {
    Pod(PodSettings, Vec<Arc<Program>>),
    Here(String, Publisher),
}

impl Host {
    /// A server on this machine starts to listen at once, and runs until the process ends. A registry needs no host.
    pub fn new(hosting: Hosting) -> Result<Option<Self>> {
        let place = match hosting {
            Hosting::Registry { .. } => return Ok(None),
            Hosting::Pod { image, binaries } => {
                let programs = Program::read_all(&binaries)?;
                let settings = PodSettings {
                    image,
                    architectures: programs
                        .iter()
                        .map(|one| one.architecture.clone())
                        .collect(),
                    digest: programs
                        .iter()
                        .map(|one| one.digest().to_string())
                        .collect(),
                };
                Place::Pod(settings, programs.into_iter().map(Arc::new).collect())
            }
            Hosting::Here { address, listen } => {
                let listener = server::listen(&listen)?;
                let (publisher, snapshots) = Publisher::new();
                let serve = server::serve(listener, None, snapshots, std::future::pending::<()>());
                // If the server fails, OLM cannot reach it, and the diagnosis says so.
                let runtime = Runtime::new()?;
                let thread = std::thread::Builder::new().spawn(move || runtime.block_on(serve));
                thread.map_err(Error::Start)?;
                Place::Here(address, publisher)
            }
        };
        Ok(Some(Self {
            place,
            served: None,
        }))
    }

    pub fn is_pod(&self) -> bool {
        matches!(self.place, Place::Pod(..))
    }

    /// Takes the next step towards serving an edition. If the answer is [`PodState::Running`], it is served.
    pub async fn serve(
        &mut self,
        workspace: &Workspace,
        look: &Look,
        edition: &Edition,
        tell: Tell<'_>,
    ) -> Result<PodState> {
        let state = match &self.place {
            Place::Pod(settings, _) => workspace.keep_pod(look, settings).await?,
            Place::Here(address, _) => PodState::Running {
                name: String::new(),
                address: address.clone(),
            },
        };
        let PodState::Running { name, .. } = &state else {
            return Ok(state);
        };
        let wanted = Some((name.clone(), edition.index.digest.clone()));
        if self.served == wanted {
            return Ok(state);
        }
        // A delivery that is broken off may have arrived or not.
        let is_new_pod = self.served.take().is_none_or(|(pod, _)| pod != *name);
        match &self.place {
            Place::Pod(_, programs) => {
                if is_new_pod && let Some(machine) = workspace.program_wanted_by(name).await? {
                    tell(Event::Detail("sending olmcat"));
                    workspace
                        .send_program(name, &archive(programs, &machine).await?)
                        .await?;
                }
                workspace.send_index(name, &edition.file).await?;
            }
            Place::Here(_, publisher) => publisher.publish(edition.index.clone(), Vec::new()),
        }
        self.served = wanted;
        Ok(state)
    }
}

async fn archive(programs: &[Arc<Program>], machine: &str) -> Result<Vec<u8>> {
    let architecture = architecture_of(machine);
    let program = programs.iter().find(|one| one.architecture == architecture);
    let program = program
        .ok_or_else(|| Error::NoProgram(architecture.to_owned()))?
        .clone();
    let packed = tokio::task::spawn_blocking(move || program.archive()).await;
    packed
        .unwrap_or_else(|error| Err(error.into()))
        .map_err(Error::Start)
}
