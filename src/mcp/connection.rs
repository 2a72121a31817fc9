//! Keeps one server running and its list of tools current, and makes calls to it through rmcp.

use std::{sync::Arc, time::Duration};

use anyhow::{anyhow, bail};
use async_trait::async_trait;
use rmcp::{
    ClientHandler, Peer, RoleClient, ServiceError,
    model::{CallToolResponse, ClientConfig, Implementation, ProtocolVersion},
    service::{
        ClientCacheConfig, ClientLifecycleMode, NotificationContext, RunningService,
        serve_client_with_lifecycle,
    },
    transport::{
        StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::{Map, Value, json};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{
    CallResult, McpServer, Output, ServerState, Tool, errors, process::Process, secrets::Secrets,
};
use crate::{
    net,
    settings::{self, Settings},
    support::time::{MINUTE, SECOND, back_off},
};

/// `npx` may have to download the server first.
const LONGEST_START: Duration = Duration::from_mins(1);
/// A server that has lasted this long starts its back-off afresh.
const STEADY: Duration = Duration::from_secs(30);

pub struct Connection {
    name: String,
    settings: settings::ToolServer,
    secrets: Secrets,
    began: Instant,
    state: watch::Sender<(ServerState, Option<Peer<RoleClient>>)>,
    /// Has the list of tools read again, which also shows whether the server is alive.
    recheck: Arc<Notify>,
}

type Session = RunningService<RoleClient, Client>;

struct Client(Arc<Notify>);

impl ClientHandler for Client {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.notify_one();
    }

    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.client_info = Implementation::new("lullbot", env!("CARGO_PKG_VERSION"));
        info
    }
}

impl Connection {
    /// Starts each server in the background.
    pub fn start_all(settings: &Settings) -> Vec<Arc<dyn McpServer>> {
        let start = |(name, server): (&String, &settings::ToolServer)| {
            let (state, recheck) =
                (watch::Sender::new((ServerState::Starting, None)), Arc::default());
            let connection = Arc::new(Self {
                name: name.clone(),
                settings: server.clone(),
                secrets: Secrets::of(server),

                began: Instant::now(),
                state,
                recheck,
            });
            tokio::spawn(connection.clone().keep_running());
            connection as Arc<dyn McpServer>
        };
        settings.tools.iter().filter(|_| settings.tool_kinds().servers).map(start).collect()
    }

    async fn keep_running(self: Arc<Self>) {
        let mut failures = 0_u32;
        loop {
            let (mut process, began) = (None, Instant::now());
            let Err(error) = self.run(&mut process).await;
            let was_up = matches!(self.state(), ServerState::Up(_));
            failures = if was_up && began.elapsed() > STEADY { 1 } else { failures + 1 };
            let mut cause = self.secrets.hide_in(&format!("{error:#}"));
            if was_up {
                self.state
                    .send_replace((ServerState::Down { cause: cause.clone(), failures }, None));
            }
            if let Some(process) = process {
                let last_words = self.secrets.hide_in(&process.end().await);
                // Once it has had calls, its errors may quote people.
                cause += &if was_up || last_words.is_empty() {
                    String::new()
                } else {
                    format!(". It said: {last_words}")
                };
            }
            if failures.is_power_of_two() {
                tracing::warn!("tools.{} is down: {cause}", self.name);
            }
            self.state.send_replace((ServerState::Down { cause, failures }, None));
            sleep(back_off(failures, MINUTE)).await;
        }
    }

    async fn run(&self, process: &mut Option<Process>) -> anyhow::Result<std::convert::Infallible> {
        if let Some(name) = self.settings.unset_variables.first() {
            bail!(
                "its settings name the variable {name}, which is not set; put it in the environment or in .env"
            );
        }
        let late =
            |_| anyhow!("it did not answer in time; check that it is running and speaks MCP");
        let service =
            timeout(LONGEST_START, self.connect_either_way(process)).await.map_err(late)??;
        let peer = service.peer().clone();
        // Listing the tools is our check that the server is alive, and a cached list would always pass.
        peer.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let keep_listing = async {
            loop {
                // A server that takes one request at a time may first have a slow call to finish.
                let listed = timeout(self.settings.timeout.max(SECOND * 10), peer.list_all_tools())
                    .await
                    .map_err(late)?;
                let tools = listed.map_err(|error| match error {
                    ServiceError::McpError(error) => {
                        anyhow!("it does not list its tools: {}", error.message)
                    }
                    _ => anyhow!("its connection or session is lost; see its own log"),
                })?;
                let tools = tools.into_iter().map(|tool| Tool {
                    has_read_only_hint: tool.annotations.and_then(|hints| hints.read_only_hint)
                        == Some(true),
                    name: tool.name.into(),
                    description: self.secrets.hide_in(&tool.description.unwrap_or_default()),
                    parameters: Value::Object((*tool.input_schema).clone()),
                });
                self.state.send_replace((ServerState::Up(tools.collect()), Some(peer.clone())));
                let _ = timeout(MINUTE * 5, self.recheck.notified()).await;
            }
        };
        tokio::select! {
            failed = keep_listing => failed,
            _ = service.waiting() => bail!("it has ended, or closed its connection"),
        }
    }

    /// Some older programs end at the first request of the newer handshake.
    async fn connect_either_way(&self, process: &mut Option<Process>) -> anyhow::Result<Session> {
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let newest = ClientLifecycleMode::Auto { preferred_versions, legacy_version: None };
        let connected = self.connect(process, newest).await;
        let Some(ended) = process.take_if(|_| connected.is_err()) else { return connected };
        ended.end().await;
        self.connect(process, ClientLifecycleMode::Initialize).await
    }

    async fn connect(
        &self,
        process: &mut Option<Process>,
        lifecycle: ClientLifecycleMode,
    ) -> anyhow::Result<Session> {
        let client = Client(self.recheck.clone());
        let service = match &self.settings.url {
            None => {
                let (started, pipes) = Process::start(&self.settings)?;
                *process = Some(started);
                serve_client_with_lifecycle(client, pipes, lifecycle).await
            }
            Some(url) => {
                let headers = self
                    .settings
                    .header_map()?
                    .iter()
                    .map(|(name, value)| (name.clone(), value.clone()))
                    .collect();
                // A new session would have the lost call sent again. A limit on requests would make
                // a call wait after its gate, where no correction can stop it.
                let config = StreamableHttpClientTransportConfig::with_uri(url.0.as_str())
                    .custom_headers(headers)
                    .reinit_on_expired_session(false)
                    .max_concurrent_requests(usize::MAX);
                let transport = StreamableHttpClientTransport::with_client(
                    net::client_for_one_try(url.0.as_str())?,
                    config,
                );
                serve_client_with_lifecycle(client, transport, lifecycle).await
            }
        };
        service.map_err(|error| anyhow!(errors::explain(&error)))
    }
}

#[async_trait]
impl McpServer for Connection {
    fn name(&self) -> &str {
        &self.name
    }

    fn settings(&self) -> &settings::ToolServer {
        &self.settings
    }

    fn state(&self) -> ServerState {
        self.state.borrow().0.clone()
    }

    async fn until_started(&self, within: Duration) {
        let mut state = self.state.subscribe();
        let _ = timeout_at(
            self.began + within,
            state.wait_for(|(state, _)| !matches!(state, ServerState::Starting)),
        )
        .await;
    }

    async fn call(&self, tool: &str, arguments: Map<String, Value>, meta: Value) -> CallResult {
        let peer = self.state.borrow().1.clone().filter(|peer| !peer.is_transport_closed());
        let request =
            serde_json::from_value(json!({ "name": tool, "arguments": arguments, "_meta": meta }));
        let (Some(peer), Ok(request)) = (peer, request) else {
            return CallResult::Unsent("its server is down".into());
        };
        let unanswered = Recheck(Some(&self.recheck));
        let called = match peer.call_tool_once(request).await {
            Ok(CallToolResponse::Complete(result)) => {
                let mut output = Output::of(&json!(result));
                output.text = self.secrets.hide_in(&output.text);
                match result.is_error {
                    Some(true) => errors::of_error_result(output.text),
                    _ => CallResult::Done(output),
                }
            }
            Ok(_) => {
                CallResult::Unknown("its server asked for more, which the bot cannot give".into())
            }
            Err(ServiceError::McpError(error)) => {
                match errors::of_protocol_error(&error, self.secrets.hide_in(&error.message)) {
                    unsent @ CallResult::Unsent(_) => return unsent,
                    called => called,
                }
            }
            Err(ServiceError::TransportSend(failure)) if errors::never_ran(&*failure.error) => {
                return CallResult::Unsent("its server is down, or has restarted".into());
            }
            Err(_) => return CallResult::Unknown("the connection to its server broke".into()),
        };
        unanswered.cancel();
        called
    }
}

/// Has the server checked, unless the call is answered. A deadline drops the call's future, and this with it.
struct Recheck<'a>(Option<&'a Notify>);

impl Recheck<'_> {
    fn cancel(mut self) {
        self.0 = None;
    }
}

impl Drop for Recheck<'_> {
    fn drop(&mut self) {
        self.0.inspect(|recheck| recheck.notify_one());
    }
}
