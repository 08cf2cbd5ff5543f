//! A running server, and the figures that `/proc` has about it.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use tokio::net::TcpSocket;
use tonic::transport::{Channel, Endpoint};

use crate::api::{self, registry_client::RegistryClient};

/// No server takes this long to start or to answer, unless it hangs.
const DEADLINE: Duration = Duration::from_secs(600);
const TICKS_PER_SECOND: f64 = 100.0;

pub type Client = RegistryClient<Channel>;

/// A server's process, which is killed when this is dropped.
pub struct Server {
    child: Child,
    pub address: SocketAddr,
    /// Seconds from its launch until it gave the name of a package.
    pub first_answer: f64,
}

/// What a server has taken up to its first answer.
pub struct Launch {
    pub seconds: f64,
    pub peak_memory: f64,
}

/// A socket that is bound and does not listen keeps its port for a server.
pub fn reserve_port() -> std::io::Result<TcpSocket> {
    let reservation = TcpSocket::new_v4()?;
    reservation.set_reuseaddr(true)?;
    reservation.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    Ok(reservation)
}

impl Server {
    /// `port_flag` is the start of an argument, to which the port's number is added.
    pub async fn start(command: &mut Command, port_flag: &str) -> anyhow::Result<Self> {
        let reservation = reserve_port()?;
        let address = reservation.local_addr()?;
        command.arg(format!("{port_flag}{}", address.port()));
        command.stdout(Stdio::null()).stderr(Stdio::null());

        let start = Instant::now();
        let mut server = Self {
            child: command.spawn()?,
            address,
            first_answer: 0.0,
        };
        while TcpStream::connect(address).is_err() {
            ensure!(server.child.try_wait()?.is_none(), "{command:?} has ended");
            ensure!(start.elapsed() < DEADLINE, "{command:?} does not listen");
            // Asking more often would take processor time from a server that is slow to start.
            std::thread::sleep((start.elapsed() / 200).max(Duration::from_micros(200)));
        }
        let mut client = server.client().await?;
        let packages = client.list_packages(api::ListPackageRequest {}).await?;
        packages.into_inner().message().await?;
        server.first_answer = start.elapsed().as_secs_f64();
        Ok(server)
    }

    /// Ends a server that has just been started, and tells what starting it took.
    pub fn into_launch(self) -> anyhow::Result<Launch> {
        Ok(Launch {
            seconds: self.first_answer,
            peak_memory: self.peak_memory()?,
        })
    }

    /// Opens a new connection.
    pub async fn channel(&self) -> anyhow::Result<Channel> {
        let endpoint = Endpoint::from_shared(format!("http://{}", self.address))?;
        Ok(endpoint.timeout(DEADLINE).connect().await?)
    }

    /// A client on a new connection, which takes messages of any realistic size.
    pub async fn client(&self) -> anyhow::Result<Client> {
        let client = RegistryClient::new(self.channel().await?);
        Ok(client.max_decoding_message_size(256 << 20))
    }

    fn proc_folder(&self) -> PathBuf {
        format!("/proc/{}", self.child.id()).into()
    }

    /// The bytes that are resident now.
    pub fn memory(&self) -> anyhow::Result<f64> {
        Ok(status_field(&self.proc_folder(), "VmRSS:")? * 1024.0)
    }

    /// The most bytes that were resident since the launch, or since [`Server::forget_peak`].
    pub fn peak_memory(&self) -> anyhow::Result<f64> {
        Ok(status_field(&self.proc_folder(), "VmHWM:")? * 1024.0)
    }

    /// Makes the peak start again from what is resident now.
    pub fn forget_peak(&self) -> anyhow::Result<()> {
        Ok(fs_err::write(self.proc_folder().join("clear_refs"), "5")?)
    }

    /// How often its threads have gone to sleep, counting only those that are still alive.
    pub fn wake_ups(&self) -> anyhow::Result<f64> {
        let mut sum = 0.0;
        for thread in fs_err::read_dir(self.proc_folder().join("task"))? {
            sum += status_field(&thread?.path(), "voluntary_ctxt_switches:")?;
        }
        Ok(sum)
    }

    /// The seconds of user and system time that it has used, which the kernel gives in hundredths.
    pub fn cpu(&self) -> anyhow::Result<f64> {
        let stat = fs_err::read_to_string(self.proc_folder().join("stat"))?;
        // The program's name is in parentheses, and may hold spaces.
        let (_, after_name) = stat.rsplit_once(')').context("`stat` has no name")?;
        let mut fields = after_name.split_whitespace().skip(11);
        let user: f64 = fields.next().context("`stat` has no utime")?.parse()?;
        let system: f64 = fields.next().context("`stat` has no stime")?.parse()?;
        Ok((user + system) / TICKS_PER_SECOND)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The number that follows `key` in the `status` file of a process or a thread.
fn status_field(folder: &Path, key: &str) -> anyhow::Result<f64> {
    let status = fs_err::read_to_string(folder.join("status"))?;
    let value = status.lines().find_map(|line| line.strip_prefix(key));
    let number = value.and_then(|value| value.split_whitespace().next());
    Ok(number
        .with_context(|| format!("`status` has no {key}"))?
        .parse()?)
}
