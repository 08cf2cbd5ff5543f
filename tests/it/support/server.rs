//! A running `olmcat serve`.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
};

use futures_util::TryStreamExt;
use rustix::process::{Pid, Signal, kill_process};
use tonic::transport::{Channel, Endpoint};

use super::{DEADLINE, Desk, eventually};
use crate::api::{self, registry_client::RegistryClient};

pub type Client = RegistryClient<Channel>;

pub struct Server {
    pub child: Child,
    pub address: String,
    log: Arc<Mutex<String>>,
}

impl Desk {
    pub async fn serve(&self, args: &str) -> Server {
        Server::start(&mut self.command(&format!("serve {args} --listen 127.0.0.1:0"))).await
    }
}

impl Server {
    /// Does not wait for it.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let (log, lines) = (
            Arc::<Mutex<String>>::default(),
            BufReader::new(child.stderr.take().unwrap()).lines(),
        );
        let sink = log.clone();
        std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .for_each(|line| sink.lock().unwrap().push_str(&(line + "\n")))
        });
        Self {
            child,
            address: String::new(),
            log,
        }
    }

    pub async fn start(command: &mut Command) -> Self {
        let mut server = Self::spawn(command);
        let line = server.logged("Serving ").await;
        server.address = format!(
            "127.0.0.1:{}",
            line.rsplit(':')
                .next()
                .unwrap()
                .trim_end_matches(['"', '}'])
        );
        server
    }

    /// Waits for a line with these words, and returns what follows them.
    pub async fn logged(&mut self, words: &str) -> String {
        let find = |log: &Mutex<String>| {
            log.lock()
                .unwrap()
                .lines()
                .find_map(|line| Some(line.split_once(words)?.1.to_owned()))
        };
        eventually(&format!("the server said {words:?}"), async || {
            assert!(
                self.child.try_wait().unwrap().is_none(),
                "the server ended: {}",
                self.log()
            );
            find(&self.log).is_some()
        })
        .await;
        find(&self.log).unwrap()
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint::from_shared(format!("http://{}", self.address))
            .unwrap()
            .timeout(DEADLINE)
    }

    pub async fn channel(&self) -> Channel {
        self.endpoint().connect().await.unwrap()
    }

    /// With the 4 MiB limit that OLM has.
    pub async fn client(&self) -> Client {
        RegistryClient::new(self.channel().await)
    }

    /// Its streams stall unless they are read.
    pub async fn slow_client(&self) -> Client {
        RegistryClient::new(
            self.endpoint()
                .initial_stream_window_size(1024)
                .initial_connection_window_size(1 << 30)
                .connect()
                .await
                .unwrap(),
        )
    }

    /// Of the first channel by name. Empty if there is no such package.
    pub async fn head(&self, package: &str) -> String {
        let answer = self
            .client()
            .await
            .get_package(api::GetPackageRequest {
                name: package.into(),
            })
            .await;
        answer
            .map(|package| package.into_inner().channels.remove(0).csv_name)
            .unwrap_or_default()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub async fn listing(client: &mut Client) -> Vec<api::Bundle> {
    client
        .list_bundles(api::ListBundlesRequest {})
        .await
        .unwrap()
        .into_inner()
        .try_collect()
        .await
        .unwrap()
}
