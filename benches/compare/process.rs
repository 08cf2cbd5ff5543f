//! Runs the programs, and reads what they cost from the kernel.

use std::{
    env,
    ffi::OsStr,
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use tonic::transport::{Channel, Endpoint};
use wait4::Wait4;

use crate::api::{self, registry_client::RegistryClient};

pub type Client = RegistryClient<Channel>;

pub struct Programs {
    pub olmcat: PathBuf,
    pub opm: Option<PathBuf>,
    pub initializer: Option<PathBuf>,
    scratch: tempfile::TempDir,
}

/// In seconds and bytes.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    pub memory: f64,
    pub succeeded: bool,
}

pub fn run(command: &mut Command) -> anyhow::Result<Cost> {
    let start = Instant::now();
    let used = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?
        .wait4()?;
    let (wall, cpu) = (
        start.elapsed().as_secs_f64(),
        (used.rusage.utime + used.rusage.stime).as_secs_f64(),
    );
    Ok(Cost {
        wall,
        cpu,
        memory: used.rusage.maxrss as f64,
        succeeded: used.status.success(),
    })
}

/// The bytes of a file, or of all below a folder.
pub fn size(path: &Path) -> f64 {
    files(path)
        .iter()
        .filter_map(|file| file.metadata().ok())
        .map(|found| found.len() as f64)
        .sum()
}

pub fn files(path: &Path) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(path)
        .standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .build();
    walk.flatten()
        .map(ignore::DirEntry::into_path)
        .filter(|path| path.is_file())
        .collect()
}

impl Programs {
    pub fn find() -> anyhow::Result<Self> {
        let named = |variable: &str| env::var_os(variable).map(PathBuf::from);
        let olmcat = named("OLMCAT").unwrap_or(env!("CARGO_BIN_EXE_olmcat").into());
        Ok(Self {
            olmcat,
            opm: named("OPM"),
            initializer: named("INITIALIZER"),
            scratch: tempfile::tempdir()?,
        })
    }

    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn index(&self, source: &Path, out: &Path) -> anyhow::Result<Cost> {
        let cost = run(Command::new(&self.olmcat)
            .arg("index")
            .arg(source)
            .arg("--keep-going")
            .arg("--out")
            .arg(out))?;
        ensure!(cost.succeeded, "olmcat cannot index {}", source.display());
        Ok(cost)
    }

    pub async fn olmcat(&self, args: &[&OsStr]) -> anyhow::Result<Server> {
        Server::start(
            Command::new(&self.olmcat).arg("serve").args(args),
            "--listen=127.0.0.1:",
        )
        .await
    }

    pub async fn opm(&self, args: &[&OsStr]) -> anyhow::Result<Option<Server>> {
        let Some(opm) = &self.opm else {
            return Ok(None);
        };
        let mut command = Command::new(opm);
        Server::start(
            command
                .arg("serve")
                .args(args)
                .args(["--pprof-addr=", "--termination-log=/dev/null"]),
            "--port=",
        )
        .await
        .map(Some)
    }
}

pub struct Server {
    child: Child,
    port: u16,
    /// Seconds from launch to the first package name.
    pub first_answer: f64,
}

impl Server {
    async fn start(command: &mut Command, port_flag: &str) -> anyhow::Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let start = Instant::now();
        let child = command
            .arg(format!("{port_flag}{port}"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let mut server = Self {
            child,
            port,
            first_answer: 0.0,
        };
        while std::net::TcpStream::connect(("127.0.0.1", port)).is_err() {
            ensure!(server.child.try_wait()?.is_none(), "{command:?} has ended");
            // Asking more often would take processor time from a slow starter.
            std::thread::sleep((start.elapsed() / 200).max(Duration::from_micros(200)));
        }
        server
            .client()
            .await?
            .list_packages(api::ListPackageRequest {})
            .await?
            .into_inner()
            .message()
            .await?;
        server.first_answer = start.elapsed().as_secs_f64();
        Ok(server)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// A new connection.
    pub async fn channel(&self) -> anyhow::Result<Channel> {
        Ok(Endpoint::from_shared(format!("http://{}", self.address()))?
            .connect()
            .await?)
    }

    pub async fn client(&self) -> anyhow::Result<Client> {
        Ok(RegistryClient::new(self.channel().await?).max_decoding_message_size(256 << 20))
    }

    fn proc(&self) -> PathBuf {
        format!("/proc/{}", self.child.id()).into()
    }

    fn status(folder: &Path, key: &str) -> anyhow::Result<f64> {
        let text = fs::read_to_string(folder.join("status"))?;
        Ok(text
            .lines()
            .find_map(|line| line.strip_prefix(key)?.split_whitespace().next())
            .context("no such figure")?
            .parse()?)
    }

    pub fn peak_memory(&self) -> anyhow::Result<f64> {
        Ok(Self::status(&self.proc(), "VmHWM:")? * 1024.0)
    }

    /// Makes the peak start again from what is resident now.
    pub fn forget_peak(&self) -> anyhow::Result<()> {
        Ok(fs::write(self.proc().join("clear_refs"), "5")?)
    }

    pub fn memory(&self) -> anyhow::Result<f64> {
        Ok(Self::status(&self.proc(), "VmRSS:")? * 1024.0)
    }

    /// Over all threads that are alive.
    pub fn wake_ups(&self) -> anyhow::Result<f64> {
        fs::read_dir(self.proc().join("task"))?
            .map(|task| Self::status(&task?.path(), "voluntary_ctxt_switches:"))
            .sum()
    }

    /// User and system seconds, counted in hundredths.
    pub fn cpu(&self) -> anyhow::Result<f64> {
        let text = fs::read_to_string(self.proc().join("stat"))?;
        let ticks = text
            .rsplit(')')
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .skip(11)
            .take(2);
        Ok(ticks.map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
