//! A shop's MCP server, with the handshake that most servers still use. It has `hours`, which is
//! read-only, `book` and `close`.

use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Redirect},
    routing::post,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use super::{Watched, serve};

#[derive(Clone, Default)]
pub struct Shop {
    pub state: Watched<Ledger>,
}

#[derive(Debug, Default)]
pub struct Ledger {
    /// The parameters of each call.
    pub calls: Vec<Value>,
    /// Keeps results back.
    pub is_held: bool,
    /// In place of the usual result.
    pub result: Option<Value>,
    /// Listed besides the usual tools.
    pub more_tools: Vec<Value>,
    pub listings: usize,
    pub running: usize,
}

impl Shop {
    /// Returns the settings that reach it.
    pub async fn over_http(&self) -> String {
        let take = async |State(shop): State<Self>, Json(request): Json<Value>| {
            let answer = shop.answer(&request).await;
            answer
                .map_or(StatusCode::ACCEPTED.into_response(), |answer| Json(answer).into_response())
        };
        // As Starlette does, it sends `/mcp` on to `/mcp/`.
        let routes = Router::new()
            .route("/mcp/", post(take))
            .route("/mcp", post(async || Redirect::temporary("/mcp/")));
        let url = serve(routes.with_state(self.clone())).await + "/mcp";
        format!("tools.shop.url = '{url}'")
    }

    /// Its process only passes lines to and from this one, and does not end at the end of its input.
    pub async fn over_stdio(&self) -> String {
        let (listener, shop) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), self.clone());
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(shop.clone().converse(stream));
            }
        });
        let script = format!(
            "env > env.txt; echo $$ > pid.txt; exec 3<>/dev/tcp/127.0.0.1/{port}; cat <&3 & cat >&3; sleep 600"
        );
        format!("tools.shop.command = 'bash'\ntools.shop.args = ['-c', '{script}']")
    }

    async fn converse(self, stream: TcpStream) {
        self.state.change(|ledger| ledger.running += 1);
        let (input, mut output) = stream.into_split();
        let mut lines = BufReader::new(input).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            if let Some(answer) = self.answer(&serde_json::from_str(&line).unwrap()).await {
                let _ = output.write_all(format!("{answer}\n").as_bytes()).await;
            }
        }
        self.state.change(|ledger| ledger.running -= 1);
    }

    async fn answer(&self, request: &Value) -> Option<Value> {
        let (id, params) = (request.get("id")?, &request["params"]);
        let result = match request["method"].as_str()? {
            "initialize" => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "shop", "version": "1" },
            }),
            "tools/list" => {
                self.state.change(|ledger| ledger.listings += 1);
                let tool = |name| json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": name == "hours" } });
                json!({ "tools": ([&["hours", "book", "close"].map(tool)[..], &self.state.get().more_tools].concat()), "ttlMs": 3_600_000 })
            }
            "tools/call" => {
                self.state.change(|ledger| ledger.calls.push(params.clone()));
                self.state.wait(|ledger| !ledger.is_held).await;
                let times = if params["name"] == "hours" { 100_000 } else { 1 };
                let usual = json!({ "content": [{ "type": "text", "text": "receipt 4417. ".repeat(times) }] });
                self.state.get().result.clone().unwrap_or(usual)
            }
            _ => {
                let error = json!({ "code": -32601, "message": "no such method" });
                return Some(json!({ "jsonrpc": "2.0", "id": id, "error": error }));
            }
        };
        Some(json!({ "jsonrpc": "2.0", "id": id, "result": result }))
    }

    pub fn hold(&self, is_held: bool) {
        self.state.change(|ledger| ledger.is_held = is_held);
    }

    pub async fn until_called(&self) {
        self.state.until(|ledger| !ledger.calls.is_empty()).await;
    }

    pub fn calls(&self) -> Vec<Value> {
        self.state.get().calls.clone()
    }
}
